package peer;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.avro.AvroRemoteException;
import org.apache.avro.Protocol;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.ipc.RPCContext;
import org.apache.avro.ipc.RPCPlugin;
import org.apache.avro.ipc.Server;
import org.apache.avro.ipc.generic.GenericResponder;

/** Serves any protocol. A message returns its first parameter unless it has a script. */
final class ScriptedServer {
  private final Map<String, JsonNode> scripts = new ConcurrentHashMap<>();
  private volatile Map<String, String> handshakeMetadata = Map.of();

  void addTo(Commands commands) {
    commands.add("serve", this::serve);
    commands.add("script", arguments -> scripts.put(arguments.get("message").asText(), arguments));
    commands.add("handshake_metadata", arguments -> handshakeMetadata);
  }

  private int serve(JsonNode arguments) throws Exception {
    Protocol protocol = Protocol.parse(new File(arguments.get("protocol").asText()));
    GenericResponder responder =
        new GenericResponder(protocol) {
          @Override
          public Object respond(Protocol.Message message, Object request) throws Exception {
            return answer(message, (GenericRecord) request);
          }
        };
    responder.addRPCPlugin(new MetadataMirror());
    Server server = Transports.serve(responder, new Endpoint(arguments));
    server.start();
    return server.getPort();
  }

  private Object answer(Protocol.Message message, GenericRecord parameters) throws Exception {
    JsonNode script = scripts.getOrDefault(message.getName(), MissingNode.getInstance());
    if (script.has("journal")) {
      record(script.get("journal"), AvroJson.write(message.getRequest(), parameters));
    }
    if (script.has("delay_ms")) {
      Thread.sleep(script.get("delay_ms").asLong());
    }
    if (script.has("crash")) {
      throw new IllegalStateException(script.get("crash").asText());
    }
    if (script.has("error")) {
      throw new AvroRemoteException(AvroJson.read(message.getErrors(), script.get("error")));
    }
    if (script.has("response")) {
      return AvroJson.read(message.getResponse(), script.get("response"));
    }
    return message.getResponse().getType() == Schema.Type.NULL ? null : parameters.get(0);
  }

  private synchronized void record(JsonNode journal, JsonNode parameters) throws IOException {
    Files.writeString(Path.of(journal.asText()), parameters + "\n", StandardOpenOption.APPEND);
  }

  /** Sends each call's metadata back with its reply, and remembers the last handshake's. */
  private final class MetadataMirror extends RPCPlugin {
    @Override
    public void serverConnecting(RPCContext context) {
      handshakeMetadata = AvroJson.writeMetadata(context.requestHandshakeMeta());
    }

    @Override
    public void serverSendResponse(RPCContext context) {
      context.responseCallMeta().putAll(context.requestCallMeta());
    }
  }
}
