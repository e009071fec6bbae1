import { ChannelCredentials, Metadata } from "@grpc/grpc-js";

/** The contents of PEM files. */
export interface TlsOptions {
  /** By default, public authorities are trusted. */
  ca?: Buffer | undefined;
  /** With `privateKey`, for mutual TLS. */
  certificate?: Buffer | undefined;
  privateKey?: Buffer | undefined;
}

export function tls({ ca, certificate, privateKey }: TlsOptions = {}): ChannelCredentials {
  return ChannelCredentials.createSsl(ca, privateKey, certificate);
}

export function requireLoopback(address: string): void {
  if (!/^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/.test(address)) {
    throw new TypeError(
      `the key would reach ${address} unencrypted; give credentials: tls(), or keyWithoutTls on a network that you trust`,
    );
  }
}

export function metadataOf(key: string | undefined): Metadata {
  const metadata = new Metadata();
  if (key === undefined) return metadata;
  // Or gRPC's error would quote it.
  if (!/^[!-~]+$/.test(key.trim())) {
    throw new TypeError("key is not one word; give it as `palate key add` printed it");
  }
  metadata.set("authorization", `Bearer ${key.trim()}`);
  return metadata;
}
