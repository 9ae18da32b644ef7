package bench;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.avro.util.Utf8;

/** The data that the Rust systems use, in Avro's fastest types. */
final class Samples {
  static final Utf8 NAME = new Utf8("Example User");
  static final Utf8 EMAIL = new Utf8("user@example.com");

  private Samples() {}

  static Order order() {
    List<OrderItem> items = new ArrayList<>();
    for (int index = 0; index < 20; index++) {
      items.add(new OrderItem(100_000L + index * 37, 1 + index % 5, 4.99 + index));
    }
    Map<CharSequence, CharSequence> tags = new HashMap<>();
    tags.put(new Utf8("channel"), new Utf8("web"));
    tags.put(new Utf8("region"), new Utf8("eu-west"));
    tags.put(new Utf8("gift"), new Utf8("false"));
    return new Order(
        new Utf8("ORD-0001234567"), 1001L, OrderStatus.PAID, items, tags, new Utf8("SAVE10"));
  }

  static ByteBuffer blob(int size) {
    byte[] bytes = new byte[size];
    new Random(1).nextBytes(bytes);
    return ByteBuffer.wrap(bytes);
  }
}
