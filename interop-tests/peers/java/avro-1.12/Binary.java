package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.Decoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** The binary encoding and schema resolution. Bytes travel as hex. */
final class Binary {
  /** Uses the resolving decoder, which RPC has always used, and has no logical types. */
  private static final GenericData PLAIN = new GenericData().setFastReaderEnabled(false);

  private Binary() {}

  static void addTo(Commands commands) {
    commands.add("print_schema", arguments -> schema(arguments, "schema").toString());
    commands.add("encode", Binary::encode);
    commands.add("decode", Binary::decode);
    commands.add("resolve", Binary::resolve);
  }

  static Schema schema(JsonNode arguments, String name) {
    return new Schema.Parser().parse(arguments.get(name).asText());
  }

  static Decoder decoder(JsonNode hex) {
    return DecoderFactory.get().binaryDecoder(HexFormat.of().parseHex(hex.asText()), null);
  }

  static String write(GenericData data, Schema schema, Object value) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    Encoder encoder = EncoderFactory.get().directBinaryEncoder(out, null);
    new GenericDatumWriter<>(schema, data).write(value, encoder);
    return HexFormat.of().formatHex(out.toByteArray());
  }

  /** The value comes as text, so that only Avro's own parser sees its numbers. */
  private static String encode(JsonNode arguments) throws IOException {
    Schema schema = schema(arguments, "schema");
    Decoder json = DecoderFactory.get().jsonDecoder(schema, arguments.get("json").asText());
    return write(PLAIN, schema, read(schema, schema, json));
  }

  private static JsonNode decode(JsonNode arguments) throws IOException {
    Schema schema = schema(arguments, "schema");
    return AvroJson.write(schema, read(schema, schema, decoder(arguments.get("hex"))));
  }

  /** Reads the writer's bytes as the reader, and writes the result with the reader's schema. */
  private static String resolve(JsonNode arguments) throws IOException {
    Schema reader = schema(arguments, "reader");
    Object value = read(schema(arguments, "writer"), reader, decoder(arguments.get("hex")));
    return write(PLAIN, reader, value);
  }

  /** Keeps the order of map entries, so that bytes can be compared. */
  private static Object read(Schema writer, Schema reader, Decoder in) throws IOException {
    return new GenericDatumReader<Object>(writer, reader, PLAIN) {
      @Override
      protected Object newMap(Object old, int size) {
        return new LinkedHashMap<>();
      }
    }.read(null, in);
  }
}
