package peer;

import com.fasterxml.jackson.databind.JsonNode;
import io.grpc.Context;
import io.grpc.ForwardingServerCall.SimpleForwardingServerCall;
import io.grpc.InsecureServerCredentials;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerCredentials;
import io.grpc.ServerInterceptor;
import io.grpc.TlsServerCredentials;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.services.HealthStatusManager;
import java.io.File;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.apache.avro.generic.IndexedRecord;
import org.apache.avro.grpc.AvroGrpcServer;

/** A depot that compresses its replies, and returns the headers "tenant" and "user-bin". */
final class GrpcServer implements ServerInterceptor {
  private final List<Object> journal = new CopyOnWriteArrayList<>();
  private final HealthStatusManager health = new HealthStatusManager();

  void addTo(Commands commands) {
    commands.add("serve", this::serve);
    commands.add("journal", arguments -> journal);
    commands.add("stop_serving", arguments -> stopServing());
  }

  private Object serve(JsonNode arguments) throws Exception {
    Class<?> depot = Main.depot();
    Object handlers =
        Proxy.newProxyInstance(
            depot.getClassLoader(),
            new Class<?>[] {depot},
            (proxy, method, parameters) -> handle(method, parameters[0]));
    ServerCredentials credentials =
        arguments.has("key")
            ? TlsServerCredentials.create(
                new File(arguments.get("certificate").asText()),
                new File(arguments.get("key").asText()))
            : InsecureServerCredentials.create();
    NettyServerBuilder server =
        NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", 0), credentials)
            .addService(AvroGrpcServer.createServiceDefinition(depot, handlers))
            .intercept(this);
    if (arguments.has("health")) {
      server.addService(health.getHealthService());
    }
    return server.build().start().getPort();
  }

  private Object stopServing() {
    health.setStatus("", ServingStatus.NOT_SERVING);
    return null;
  }

  private Object handle(Method method, Object parameter) throws Exception {
    if (method.getName().equals("note")) {
      journal.add(parameter);
      return null;
    }
    switch (parameter.toString()) {
      case "refuse" -> {
        Object refused = Class.forName("demo.Refused").getConstructor().newInstance();
        ((IndexedRecord) refused).put(0, 7);
        throw (Exception) refused;
      }
      case "crash" -> throw new IllegalStateException("asked to crash");
      case "die" -> throw new AssertionError("asked to die");
      case "linger" -> {
        CountDownLatch cancelled = new CountDownLatch(1);
        Context.current().addListener(context -> cancelled.countDown(), Runnable::run);
        cancelled.await();
        journal.add(Context.current().getDeadline() == null ? "no deadline" : "deadline");
        return "";
      }
      default -> {
        return parameter;
      }
    }
  }

  @Override
  public <Q, A> ServerCall.Listener<Q> interceptCall(
      ServerCall<Q, A> call, Metadata received, ServerCallHandler<Q, A> next) {
    call.setCompression("gzip");
    return next.startCall(
        new SimpleForwardingServerCall<>(call) {
          @Override
          public void sendHeaders(Metadata headers) {
            headers.merge(received, Set.of(GrpcClient.TENANT, GrpcClient.USER));
            super.sendHeaders(headers);
          }
        },
        received);
  }
}
