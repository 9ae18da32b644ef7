package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.avro.message.BinaryMessageEncoder;

/** Avro outside a call: container files and the single-object encoding. */
final class Storage {
  /** Small, so that a few hundred values make many blocks. */
  private static final int BLOCK_BYTES = 4096;

  private Storage() {}

  static void addTo(Commands commands) {
    commands.add("write_file", Storage::writeFile);
    commands.add("read_file", Storage::readFile);
    commands.add("encode_single_object", Storage::encodeSingleObject);
    commands.add("decode_single_object", Storage::decodeSingleObject);
  }

  /** Appends to the file if no {@code codec} is given. */
  private static Object writeFile(JsonNode arguments) throws IOException {
    Schema schema = Binary.schema(arguments, "schema");
    File file = new File(arguments.get("file").asText());
    try (DataFileWriter<Object> writer = new DataFileWriter<>(new GenericDatumWriter<>())) {
      writer.setSyncInterval(BLOCK_BYTES);
      if (arguments.has("codec")) {
        writer.setCodec(CodecFactory.fromString(arguments.get("codec").asText()));
        for (Map.Entry<String, JsonNode> entry : arguments.path("metadata").properties()) {
          writer.setMeta(entry.getKey(), entry.getValue().asText());
        }
        writer.create(schema, file);
      } else {
        writer.appendTo(file);
      }
      for (JsonNode value : arguments.get("values")) {
        writer.append(AvroJson.read(schema, value));
      }
    }
    return null;
  }

  private static Map<String, Object> readFile(JsonNode arguments) throws IOException {
    File file = new File(arguments.get("file").asText());
    try (DataFileReader<Object> reader = new DataFileReader<>(file, new GenericDatumReader<>())) {
      Map<String, String> metadata = new HashMap<>();
      reader.getMetaKeys().forEach(key -> metadata.put(key, reader.getMetaString(key)));
      List<JsonNode> values = new ArrayList<>();
      reader.forEach(value -> values.add(AvroJson.write(reader.getSchema(), value)));
      return Map.of("metadata", metadata, "values", values);
    }
  }

  private static String encodeSingleObject(JsonNode arguments) throws IOException {
    Schema schema = Binary.schema(arguments, "schema");
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    new BinaryMessageEncoder<>(GenericData.get(), schema)
        .encode(AvroJson.read(schema, arguments.get("value")), out);
    return HexFormat.of().formatHex(out.toByteArray());
  }

  private static JsonNode decodeSingleObject(JsonNode arguments) throws IOException {
    Schema schema = Binary.schema(arguments, "schema");
    byte[] message = HexFormat.of().parseHex(arguments.get("hex").asText());
    return AvroJson.write(
        schema, new BinaryMessageDecoder<>(GenericData.get(), schema).decode(message));
  }
}
