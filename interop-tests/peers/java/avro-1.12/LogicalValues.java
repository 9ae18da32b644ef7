package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.Decoder;
import org.apache.avro.util.TimePeriod;

/** Converts between the bytes of a logical type and the text of Java's class for it. */
final class LogicalValues {
  private static final Map<Class<?>, Function<String, Object>> PARSERS =
      Map.of(
          BigDecimal.class, BigDecimal::new,
          UUID.class, UUID::fromString,
          LocalDate.class, LocalDate::parse,
          LocalTime.class, LocalTime::parse,
          Instant.class, Instant::parse,
          LocalDateTime.class, LocalDateTime::parse,
          TimePeriod.class, LogicalValues::parsePeriod);

  private final GenericData data = new GenericData();

  private LogicalValues() {
    List.of(
            new Conversions.DecimalConversion(),
            new Conversions.BigDecimalConversion(),
            new Conversions.UUIDConversion(),
            new Conversions.DurationConversion(),
            new TimeConversions.DateConversion(),
            new TimeConversions.TimeMillisConversion(),
            new TimeConversions.TimeMicrosConversion(),
            new TimeConversions.TimestampMillisConversion(),
            new TimeConversions.TimestampMicrosConversion(),
            new TimeConversions.TimestampNanosConversion(),
            new TimeConversions.LocalTimestampMillisConversion(),
            new TimeConversions.LocalTimestampMicrosConversion(),
            new TimeConversions.LocalTimestampNanosConversion())
        .forEach(data::addLogicalTypeConversion);
  }

  static void addTo(Commands commands) {
    commands.add("encode_logical", arguments -> new LogicalValues().encode(arguments));
    commands.add("decode_logical", arguments -> new LogicalValues().decode(arguments));
  }

  private String encode(JsonNode arguments) throws IOException {
    Schema schema = Binary.schema(arguments, "schema");
    Class<?> type = data.getConversionFor(schema.getLogicalType()).getConvertedType();
    return Binary.write(data, schema, PARSERS.get(type).apply(arguments.get("text").asText()));
  }

  private String decode(JsonNode arguments) throws IOException {
    Schema schema = Binary.schema(arguments, "schema");
    Decoder in = Binary.decoder(arguments.get("hex"));
    Object value = new GenericDatumReader<>(schema, schema, data).read(null, in);
    if (value instanceof TimePeriod period) {
      return period.getMonths() + " " + period.getDays() + " " + period.getMillis();
    }
    return value.toString();
  }

  /** Months, days and milliseconds, with spaces between them. */
  private static TimePeriod parsePeriod(String text) {
    long[] parts = Arrays.stream(text.split(" ")).mapToLong(Long::parseLong).toArray();
    return TimePeriod.of(parts[0], parts[1], parts[2]);
  }
}
