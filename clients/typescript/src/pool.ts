import * as grpc from "@grpc/grpc-js";

import { metadataOf, requireLoopback } from "./security";
import serviceConfig from "./service_config.json";

export interface ClientOptions {
  /** An API key, as `palate key add` printed it. */
  key?: string | undefined;
  /** From `tls()`. By default, plain text. */
  credentials?: grpc.ChannelCredentials | undefined;
  /** Lets the key go in plain text beyond loopback, on a network that you trust. */
  keyWithoutTls?: boolean | undefined;
  /** For one request with its retries. By default, 10,000. */
  timeoutMs?: number | undefined;
  /** Used in turn, and each lands on one of the server's workers. By default, 4. */
  connections?: number | undefined;
  /** These override the client's own. */
  channelOptions?: grpc.ChannelOptions | undefined;
}

export interface CallOptions {
  /** In place of the client's. */
  timeoutMs?: number | undefined;
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

const MAX_MESSAGE_BYTES = 64 << 20;
const CHANNEL_OPTIONS: grpc.ChannelOptions = {
  "grpc.service_config": JSON.stringify(serviceConfig),
  "grpc.service_config_disable_resolution": 1,
  // By default, gRPC does not retry a request above 1 MiB, nor hold more than 16 MiB of them.
  "grpc.per_rpc_retry_buffer_size": 2 * MAX_MESSAGE_BYTES,
  "grpc.retry_buffer_size": 16 * MAX_MESSAGE_BYTES,
  // By default, it waits from one second to two minutes to reconnect, and so misses the retries.
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 1000,
  "grpc.max_send_message_length": MAX_MESSAGE_BYTES,
  "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
  // By default, channels share one connection, and so one of the server's workers.
  "grpc.use_local_subchannel_pool": 1,
};

/** Connections that are used in turn. */
export class Pool {
  readonly #channels: grpc.Client[];
  readonly #metadata: grpc.Metadata;
  readonly #timeoutMs: number;
  #turn = 0;

  constructor(address: string, options: ClientOptions) {
    const { connections = 4, credentials = grpc.credentials.createInsecure() } = options;
    if (!Number.isInteger(connections) || connections < 1) {
      throw new RangeError(`connections is ${connections}; give 1 or more`);
    }
    this.#metadata = metadataOf(options.key);
    if (options.key !== undefined && !options.credentials && !options.keyWithoutTls) requireLoopback(address);
    this.#timeoutMs = options.timeoutMs ?? 10_000;
    this.#channels = Array.from(
      { length: connections },
      () => new grpc.Client(address, credentials, { ...CHANNEL_OPTIONS, ...options.channelOptions }),
    );
  }

  call(path: string, request: Uint8Array, options: CallOptions = {}): Promise<Uint8Array> {
    const { timeoutMs = this.#timeoutMs, signal } = options;
    this.#turn = (this.#turn + 1) % this.#channels.length;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const cancel = () => call.cancel();
      const call = this.#channels[this.#turn].makeUnaryRequest<Uint8Array, Uint8Array>(
        path,
        (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
        (bytes) => bytes,
        request,
        this.#metadata.clone(),
        { deadline: Date.now() + timeoutMs },
        (error, reply) => {
          signal?.removeEventListener("abort", cancel);
          if (error) reject(signal?.aborted ? signal.reason : error);
          else resolve(reply!);
        },
      );
      signal?.addEventListener("abort", cancel);
    });
  }

  close(): void {
    for (const channel of this.#channels) channel.close();
  }
}
