package peer;

import com.fasterxml.jackson.databind.JsonNode;
import io.grpc.CallOptions;
import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.TlsChannelCredentials;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.stub.MetadataUtils;
import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.avro.generic.IndexedRecord;
import org.apache.avro.grpc.AvroGrpcClient;

/** Calls a depot, with the headers "tenant" and "user-bin". */
final class GrpcClient {
  static final Metadata.Key<String> TENANT =
      Metadata.Key.of("tenant", Metadata.ASCII_STRING_MARSHALLER);
  static final Metadata.Key<byte[]> USER =
      Metadata.Key.of("user-bin", Metadata.BINARY_BYTE_MARSHALLER);

  private ManagedChannel channel;

  void addTo(Commands commands) {
    commands.add("connect", this::connect);
    commands.add("call", this::call);
    commands.add("health", arguments -> health());
  }

  private Object connect(JsonNode arguments) throws Exception {
    ChannelCredentials credentials =
        arguments.has("ca")
            ? TlsChannelCredentials.newBuilder()
                .trustManager(new File(arguments.get("ca").asText()))
                .build()
            : InsecureChannelCredentials.create();
    Metadata headers = new Metadata();
    headers.put(TENANT, "java");
    headers.put(USER, new byte[] {-1, 0});
    channel =
        Grpc.newChannelBuilderForAddress("127.0.0.1", arguments.get("port").asInt(), credentials)
            .intercept(MetadataUtils.newAttachHeadersInterceptor(headers))
            .build();
    return null;
  }

  private String health() {
    HealthCheckRequest request = HealthCheckRequest.getDefaultInstance();
    return HealthGrpc.newBlockingStub(channel).check(request).getStatus().name();
  }

  private Map<String, Object> call(JsonNode arguments) throws Exception {
    CallOptions options = CallOptions.DEFAULT;
    if (arguments.has("gzip")) {
      options = options.withCompression("gzip");
    }
    if (arguments.has("timeout_ms")) {
      long timeout = arguments.get("timeout_ms").asLong();
      options = options.withDeadlineAfter(timeout, TimeUnit.MILLISECONDS);
    }
    Class<?> depot = Main.depot();
    Object client = AvroGrpcClient.create(channel, depot, options);
    try {
      if (arguments.has("note")) {
        depot.getMethod("note", int.class).invoke(client, arguments.get("note").asInt());
        return Map.of();
      }
      String text = arguments.get("echo").asText();
      Object echoed = depot.getMethod("echo", CharSequence.class).invoke(client, text);
      return Map.of("response", echoed.toString());
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof IndexedRecord declared) {
        return Map.of("error", declared.get(0));
      }
      String status = Status.fromThrowable(e.getCause()).getCode().name();
      return Map.of("failure", e.getCause().toString(), "status", status);
    }
  }
}
