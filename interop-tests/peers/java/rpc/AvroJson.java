package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** Avro's JSON encoding, in which values travel between the test and the peer. */
final class AvroJson {
  private AvroJson() {}

  static Object read(Schema schema, JsonNode json) throws IOException {
    return new GenericDatumReader<>(schema)
        .read(null, DecoderFactory.get().jsonDecoder(schema, json.toString()));
  }

  static JsonNode write(Schema schema, Object value) {
    try {
      ByteArrayOutputStream out = new ByteArrayOutputStream();
      Encoder encoder = EncoderFactory.get().jsonEncoder(schema, out);
      new GenericDatumWriter<>(schema).write(value, encoder);
      encoder.flush();
      return Commands.JSON.readTree(out.toByteArray());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Adds an object of strings to call or handshake metadata. */
  static void readMetadata(JsonNode json, Map<String, ByteBuffer> metadata) {
    for (Map.Entry<String, JsonNode> entry : json.properties()) {
      metadata.put(entry.getKey(), StandardCharsets.ISO_8859_1.encode(entry.getValue().asText()));
    }
  }

  /** The keys are declared as strings, but arrive as {@code Utf8}. */
  static Map<String, String> writeMetadata(Map<?, ByteBuffer> metadata) {
    Map<String, String> json = new HashMap<>();
    for (Map.Entry<?, ByteBuffer> entry : metadata.entrySet()) {
      CharSequence text = StandardCharsets.ISO_8859_1.decode(entry.getValue().duplicate());
      json.put(entry.getKey().toString(), text.toString());
    }
    return json;
  }
}
