package palate.client;

import com.google.protobuf.Timestamp;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.MethodDescriptor;
import java.time.Instant;
import java.util.UUID;
import palate.v1.Event;
import palate.v1.RecordEventsRequest;

/** Makes events safe to send again. */
public final class Events {
  static final ClientInterceptor STAMPING =
      new ClientInterceptor() {
        @Override
        public <Q, R> ClientCall<Q, R> interceptCall(
            MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
          return new SimpleForwardingClientCall<>(next.newCall(method, options)) {
            @Override
            @SuppressWarnings("unchecked")
            public void sendMessage(Q request) {
              super.sendMessage(request instanceof RecordEventsRequest events ? (Q) stamp(events) : request);
            }
          };
        }
      };

  private Events() {}

  /**
   * A copy whose events all have an id and a time, and so count once however often it is sent. The
   * client does this for its own retries; call it before retries of yours.
   */
  public static RecordEventsRequest stamp(RecordEventsRequest request) {
    Instant now = Instant.now();
    Timestamp time = Timestamp.newBuilder().setSeconds(now.getEpochSecond()).setNanos(now.getNano()).build();
    RecordEventsRequest.Builder stamped = request.toBuilder();
    for (Event.Builder event : stamped.getEventsBuilderList()) {
      if (event.getEventId().isEmpty()) {
        event.setEventId(UUID.randomUUID().toString());
      }
      if (!event.hasEventTime()) {
        event.setEventTime(time);
      }
    }
    return stamped.build();
  }
}
