package bench;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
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
  static final byte[] TRACEPARENT =
      "00-6c1e90d4b7a2483f95d0c3e8a17b52f6-3d8f1a6c92e4b705-01".getBytes(StandardCharsets.UTF_8);

  private static final Utf8 TOKEN = new Utf8("c7f3a9d2-41be-4c68-9a05-e2d81b6f7c34");
  private static final Utf8 CUSTOMER = new Utf8("customer@example.com");
  private static final Utf8 ADDRESS = new Utf8("12 Example Street, Exampleton EX1");
  private static final Utf8[][] PRODUCTS = {
    {new Utf8("SKU-1048-BLK"), new Utf8("Stainless steel kettle, 1.7 l")},
    {new Utf8("SKU-2217-WHT"), new Utf8("Porcelain mugs, a set of four")},
    {new Utf8("SKU-3390-OAK"), new Utf8("Oak chopping board, 40 by 25 cm")},
    {new Utf8("SKU-4475-RED"), new Utf8("Cast iron casserole with a lid")},
    {new Utf8("SKU-5506-GRY"), new Utf8("Linen tea towels, pack of three")},
    {new Utf8("SKU-6631-CLR"), new Utf8("Glass storage jar with a clip")},
    {new Utf8("SKU-7752-STL"), new Utf8("Bread knife with a 23 cm blade")},
    {new Utf8("SKU-8869-GRN"), new Utf8("Loose green tea in a 250 g tin")},
  };

  private Samples() {}

  /** Copies every string, as the Rust handlers do. */
  static Cart cart(long id) {
    List<CartLine> lines = new ArrayList<>(PRODUCTS.length);
    for (Utf8[] product : PRODUCTS) {
      int number = lines.size() + 1;
      lines.add(new CartLine(new Utf8(product[0]), new Utf8(product[1]), number, id + number));
    }
    return new Cart(new Utf8(TOKEN), new Utf8(CUSTOMER), new Utf8(ADDRESS), lines);
  }

  /** Compares field by field, because a record's own {@code equals} walks its schema. */
  static boolean isCart(long id, Cart cart) {
    boolean same =
        TOKEN.equals(cart.getToken())
            && CUSTOMER.equals(cart.getCustomer())
            && ADDRESS.equals(cart.getAddress())
            && cart.getLines().size() == PRODUCTS.length;
    for (int index = 0; same && index < PRODUCTS.length; index++) {
      CartLine line = cart.getLines().get(index);
      same =
          PRODUCTS[index][0].equals(line.getSku())
              && PRODUCTS[index][1].equals(line.getTitle())
              && line.getQuantity() == index + 1
              && line.getPriceCents() == id + index + 1;
    }
    return same;
  }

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
