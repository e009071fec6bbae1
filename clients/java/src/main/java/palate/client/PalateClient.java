package palate.client;

import io.grpc.Channel;
import io.grpc.ChannelCredentials;
import io.grpc.ClientInterceptors;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.stub.MetadataUtils;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Consumer;
import palate.v1.AdminServiceGrpc;
import palate.v1.DataServiceGrpc;
import palate.v1.FeedServiceGrpc;
import palate.v1.GetFeedRequest;
import palate.v1.GetFeedResponse;

/** Make one, and share it between threads. Calls throw {@link io.grpc.StatusRuntimeException}. */
public final class PalateClient implements AutoCloseable {
  private final Pool pool;
  private final Channel channel;

  private PalateClient(Builder settings) {
    pool = new Pool(settings.address, settings.credentials, settings.connections, settings.configure);
    channel =
        ClientInterceptors.intercept(
            pool,
            MetadataUtils.newAttachHeadersInterceptor(settings.headers),
            new DefaultDeadline(settings.timeout),
            Events.STAMPING);
  }

  /** For an address such as {@code 127.0.0.1:50051}. The client connects when first used. */
  public static Builder builder(String address) {
    return new Builder(address);
  }

  public FeedServiceGrpc.FeedServiceBlockingStub feeds() {
    return FeedServiceGrpc.newBlockingStub(channel);
  }

  public DataServiceGrpc.DataServiceBlockingStub data() {
    return DataServiceGrpc.newBlockingStub(channel);
  }

  public AdminServiceGrpc.AdminServiceBlockingStub admin() {
    return AdminServiceGrpc.newBlockingStub(channel);
  }

  /** For future and asynchronous stubs, which get the same key, deadline, retries and event ids. */
  public Channel channel() {
    return channel;
  }

  /** The pages of one scroll. Each is fetched when it is asked for, and reflects the events before it. */
  public Iterable<GetFeedResponse> pages(GetFeedRequest request) {
    return () -> new Scroll.Pages(feeds(), request);
  }

  /** The items of one scroll, each with the feed id to send back with its events. */
  public Iterable<ScrollItem> items(GetFeedRequest request) {
    return () -> new Scroll.Items(pages(request).iterator());
  }

  /** Refuses new calls, and ends the connections once the calls on them have finished. */
  @Override
  public void close() {
    pool.shutdown();
  }

  public static final class Builder {
    private static final Metadata.Key<String> AUTHORIZATION =
        Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);
    private static final String LOOPBACK = "(localhost|127(\\.\\d+){3}|\\[::1\\])(:\\d+)?";

    private final String address;
    private Metadata headers = new Metadata();
    private ChannelCredentials credentials = InsecureChannelCredentials.create();
    private boolean keyWithoutTls;
    private Duration timeout = Duration.ofSeconds(10);
    private int connections = 4;
    private Consumer<ManagedChannelBuilder<?>> configure = channel -> {};

    private Builder(String address) {
      this.address = Objects.requireNonNull(address, "address");
    }

    /** An API key, as {@code palate key add} printed it. Null: none. */
    public Builder key(String key) {
      // Or gRPC would log it.
      if (key != null && !key.strip().matches("[!-~]+")) {
        throw new IllegalArgumentException("key is not one word; give it as `palate key add` printed it");
      }
      headers = new Metadata();
      if (key != null) {
        headers.put(AUTHORIZATION, "Bearer " + key.strip());
      }
      return this;
    }

    /** From {@link Tls}. By default, plain text. */
    public Builder credentials(ChannelCredentials credentials) {
      this.credentials = Objects.requireNonNull(credentials, "credentials");
      return this;
    }

    /** Lets the key go in plain text beyond loopback, on a network that you trust. */
    public Builder keyWithoutTls() {
      keyWithoutTls = true;
      return this;
    }

    /** For a call with its retries, unless its stub or its context has a deadline. By default, 10 s. */
    public Builder timeout(Duration timeout) {
      this.timeout = Objects.requireNonNull(timeout, "timeout");
      return this;
    }

    /** They are used in turn, and each lands on one of the server's workers. By default, 4. */
    public Builder connections(int connections) {
      if (connections < 1) {
        throw new IllegalArgumentException("connections is " + connections + "; give 1 or more");
      }
      this.connections = connections;
      return this;
    }

    /** Overrides the client's settings on each gRPC channel. */
    public Builder configure(Consumer<ManagedChannelBuilder<?>> configure) {
      this.configure = Objects.requireNonNull(configure, "configure");
      return this;
    }

    public PalateClient build() {
      boolean plainKey = headers.containsKey(AUTHORIZATION) && credentials instanceof InsecureChannelCredentials;
      if (plainKey && !keyWithoutTls && !address.matches(LOOPBACK)) {
        throw new IllegalStateException(
            "the key would reach " + address + " unencrypted; give credentials(Tls.create()), "
                + "or keyWithoutTls() on a network that you trust");
      }
      return new PalateClient(this);
    }
  }
}
