package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.avro.idl.IdlFile;
import org.apache.avro.idl.IdlReader;

/** The IDL compiler that avro-tools and avro-maven-plugin use. */
final class Idl {
  private Idl() {}

  static void addTo(Commands commands) {
    commands.add("compile_idl", Idl::compile);
  }

  /** The JSON of a file's protocol, or of its schema, or else of each of its named types. */
  private static List<String> compile(JsonNode arguments) throws IOException {
    IdlFile file = new IdlReader().parse(Path.of(arguments.get("file").asText()));
    if (file.getProtocol() != null) {
      return List.of(file.getProtocol().toString());
    }
    if (file.getMainSchema() != null) {
      return List.of(file.getMainSchema().toString());
    }
    return file.getNamedSchemas().values().stream().map(Object::toString).toList();
  }
}
