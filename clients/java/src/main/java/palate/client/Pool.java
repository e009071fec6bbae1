package palate.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.reflect.TypeToken;
import com.google.protobuf.MessageLite;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ChannelCredentials;
import io.grpc.ClientCall;
import io.grpc.ConnectivityState;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** Uses its connections in turn, as one connection reaches only one of the server's workers. */
final class Pool extends Channel {
  private static final int MAX_MESSAGE_BYTES = 64 << 20;
  private static final long RECONNECT_NANOS = 1_000_000_000;
  private static final Map<String, Object> SERVICE_CONFIG = readServiceConfig();

  private final List<ManagedChannel> channels = new ArrayList<>();
  private final AtomicInteger turn = new AtomicInteger();
  private final AtomicLong lastReconnect = new AtomicLong(System.nanoTime());

  Pool(
      String address,
      ChannelCredentials credentials,
      int connections,
      Consumer<ManagedChannelBuilder<?>> configure) {
    ManagedChannelBuilder<?> builder =
        Grpc.newChannelBuilder(address, credentials)
            .defaultServiceConfig(SERVICE_CONFIG)
            // By default, gRPC does not retry a request above 1 MiB, nor hold more than 16 MiB of them.
            .perRpcBufferLimit(2L * MAX_MESSAGE_BYTES)
            .retryBufferSize(16L * MAX_MESSAGE_BYTES)
            .maxInboundMessageSize(MAX_MESSAGE_BYTES);
    configure.accept(builder);
    while (channels.size() < connections) {
      channels.add(builder.build());
    }
  }

  @Override
  public <Q, R> ClientCall<Q, R> newCall(MethodDescriptor<Q, R> method, CallOptions options) {
    ManagedChannel channel = channels.get(Math.floorMod(turn.getAndIncrement(), channels.size()));
    if (channel.getState(false) == ConnectivityState.TRANSIENT_FAILURE) {
      reconnect();
    }
    return new SimpleForwardingClientCall<>(channel.newCall(method, options)) {
      // With gRPC's own limit, a call that is made while the channel connects never ends.
      @Override
      public void sendMessage(Q request) {
        if (request instanceof MessageLite message && message.getSerializedSize() > MAX_MESSAGE_BYTES) {
          throw Status.RESOURCE_EXHAUSTED
              .withDescription("the request is over 64 MiB; send it in parts")
              .asRuntimeException();
        }
        super.sendMessage(request);
      }
    };
  }

  @Override
  public String authority() {
    return channels.get(0).authority();
  }

  void shutdown() {
    channels.forEach(ManagedChannel::shutdown);
  }

  /** After an outage gRPC waits up to two minutes to reconnect, and has no setting for that. */
  private void reconnect() {
    long last = lastReconnect.get();
    long now = System.nanoTime();
    if (now - last >= RECONNECT_NANOS && lastReconnect.compareAndSet(last, now)) {
      channels.forEach(ManagedChannel::resetConnectBackoff);
    }
  }

  private static Map<String, Object> readServiceConfig() {
    try (var json = new InputStreamReader(Pool.class.getResourceAsStream("service_config.json"), UTF_8)) {
      return new Gson().fromJson(json, new TypeToken<Map<String, Object>>() {}.getType());
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
