package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.avro.AvroRemoteException;
import org.apache.avro.Protocol;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.ipc.CallFuture;
import org.apache.avro.ipc.RPCContext;
import org.apache.avro.ipc.RPCPlugin;
import org.apache.avro.ipc.generic.GenericRequestor;

/** Calls the messages of any protocol, on the connection that was opened last. */
final class Client {
  private GenericRequestor requestor;
  private volatile Map<String, String> replyMetadata = Map.of();

  void addTo(Commands commands) {
    commands.add("connect", this::connect);
    commands.add("call", this::call);
    commands.add("call_with_file", this::callWithFile);
    commands.add("ping", arguments -> requestor.getRemote().toString());
    commands.add("reply_metadata", arguments -> replyMetadata);
  }

  private Object connect(JsonNode arguments) throws Exception {
    Protocol protocol = Protocol.parse(new File(arguments.get("protocol").asText()));
    requestor = new GenericRequestor(protocol, Transports.connect(new Endpoint(arguments)));
    requestor.addRPCPlugin(
        new RPCPlugin() {
          @Override
          public void clientStartConnect(RPCContext context) {
            AvroJson.readMetadata(
                arguments.path("handshake_metadata"), context.requestHandshakeMeta());
          }

          @Override
          public void clientSendRequest(RPCContext context) {
            AvroJson.readMetadata(arguments.path("metadata"), context.requestCallMeta());
          }

          @Override
          public void clientReceiveResponse(RPCContext context) {
            replyMetadata = AvroJson.writeMetadata(context.responseCallMeta());
          }
        });
    return null;
  }

  /** Starts every call before it waits for any, where the transport allows that. */
  private List<Map<String, Object>> call(JsonNode arguments) throws Exception {
    Protocol.Message message = message(arguments);
    List<CallFuture<Object>> calls = new ArrayList<>();
    for (JsonNode parameters : arguments.get("calls")) {
      CallFuture<Object> call = new CallFuture<>();
      requestor.request(message.getName(), AvroJson.read(message.getRequest(), parameters), call);
      calls.add(call);
    }
    List<Map<String, Object>> outcomes = new ArrayList<>();
    for (CallFuture<Object> call : calls) {
      outcomes.add(outcome(message, call));
    }
    return outcomes;
  }

  private static Map<String, Object> outcome(Protocol.Message message, CallFuture<Object> call)
      throws InterruptedException {
    try {
      return Map.of("response", AvroJson.write(message.getResponse(), call.get()));
    } catch (ExecutionException e) {
      if (e.getCause() instanceof AvroRemoteException remote
          && remote.getValue() instanceof GenericRecord declared) {
        return Map.of("error", AvroJson.write(message.getErrors(), declared));
      }
      return Map.of("failure", e.getCause().toString());
    }
  }

  private Object callWithFile(JsonNode arguments) throws Exception {
    Protocol.Message message = message(arguments);
    Path file = Path.of(arguments.get("file").asText());
    GenericRecord parameters = new GenericData.Record(message.getRequest());
    parameters.put(0, ByteBuffer.wrap(Files.readAllBytes(file)));
    ByteBuffer response = (ByteBuffer) requestor.request(message.getName(), parameters);
    byte[] bytes = new byte[response.remaining()];
    response.get(bytes);
    Files.write(Path.of(arguments.get("response_file").asText()), bytes);
    return null;
  }

  private Protocol.Message message(JsonNode arguments) {
    return requestor.getLocal().getMessages().get(arguments.get("message").asText());
  }
}
