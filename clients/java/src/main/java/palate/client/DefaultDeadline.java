package palate.client;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.Context;
import io.grpc.MethodDescriptor;
import java.time.Duration;

/** Bounds the unary calls that have no deadline of their own. */
record DefaultDeadline(Duration timeout) implements ClientInterceptor {
  @Override
  public <Q, R> ClientCall<Q, R> interceptCall(
      MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
    boolean unbounded = options.getDeadline() == null && Context.current().getDeadline() == null;
    boolean unary = method.getType() == MethodDescriptor.MethodType.UNARY;
    return next.newCall(method, unbounded && unary ? options.withDeadlineAfter(timeout) : options);
  }
}
