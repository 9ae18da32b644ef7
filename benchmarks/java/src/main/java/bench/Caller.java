package bench;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.avro.ipc.Callback;

/** Keeps one call in flight, and checks the replies as the Rust callers do. */
abstract class Caller<T> implements Callback<T> {
  private final List<Long> latencies = new ArrayList<>();
  private Round round;
  private boolean blocking;
  private boolean finished;
  private int index;
  private long calls;
  private long timedSince;
  private long id;

  static Caller<?> of(Shop.Callback shop, String message, int size) {
    return switch (message) {
      case "get" -> new Get(shop);
      case "cart" -> new GetCart(shop);
      case "order" -> new Echo(shop);
      case "blob" -> new Blob(shop, size);
      default -> throw new IllegalArgumentException("no caller for " + message);
    };
  }

  abstract void call(long id) throws IOException;

  /** The last reply of a round is compared in full. */
  abstract boolean isRight(long id, T reply, boolean last);

  /** A blocking transport needs a thread; otherwise each reply's callback makes the next call. */
  void start(Round newRound, int newIndex, boolean needsThread) {
    round = newRound;
    index = newIndex;
    blocking = needsThread;
    calls = 0;
    latencies.clear();
    if (blocking) {
      new Thread(this::callUntilOver).start();
    } else {
      next();
    }
  }

  private void callUntilOver() {
    do {
      callNow();
    } while (!finished);
  }

  private void next() {
    round.whenDue(calls * round.callers + index, this::callNow);
  }

  private void callNow() {
    calls++;
    id = calls * round.callers + index;
    timedSince = (calls + index * 7919L) % round.stride == 0 ? System.nanoTime() : 0;
    try {
      call(id);
    } catch (IOException failure) {
      handleError(failure);
    }
  }

  @Override
  public void handleResult(T reply) {
    finished = round.over;
    if (!isRight(id, reply, finished)) {
      handleError(new AssertionError("call " + id + " got " + reply));
    }
    if (timedSince != 0) {
      latencies.add(System.nanoTime() - timedSince);
    }
    if (finished) {
      round.add(calls, latencies);
    } else if (!blocking) {
      next();
    }
  }

  @Override
  public void handleError(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  private static final class Get extends Caller<User> {
    private final Shop.Callback shop;

    Get(Shop.Callback shop) {
      this.shop = shop;
    }

    @Override
    void call(long id) throws IOException {
      shop.get(id, this);
    }

    @Override
    boolean isRight(long id, User user, boolean last) {
      return user.getId() == id
          && Samples.NAME.equals(user.getName())
          && Samples.EMAIL.equals(user.getEmail());
    }
  }

  private static final class GetCart extends Caller<Cart> {
    private final Shop.Callback shop;

    GetCart(Shop.Callback shop) {
      this.shop = shop;
    }

    @Override
    void call(long id) throws IOException {
      shop.cart(id, this);
    }

    @Override
    boolean isRight(long id, Cart cart, boolean last) {
      return Samples.isCart(id, cart);
    }
  }

  /** Each echo is the next request, so the last one vouches for them all. */
  private static final class Echo extends Caller<Order> {
    private final Shop.Callback shop;
    private final Order sample = Samples.order();
    private Order order = Samples.order();

    Echo(Shop.Callback shop) {
      this.shop = shop;
    }

    @Override
    void call(long id) throws IOException {
      order.setUserId(id);
      shop.order(order, this);
    }

    @Override
    boolean isRight(long id, Order echo, boolean last) {
      order = echo;
      sample.setUserId(id);
      return last ? sample.equals(echo) : echo.getUserId() == id;
    }
  }

  private static final class Blob extends Caller<ByteBuffer> {
    private final Shop.Callback shop;
    private final ByteBuffer sample;

    Blob(Shop.Callback shop, int size) {
      this.shop = shop;
      this.sample = Samples.blob(size);
    }

    @Override
    void call(long id) throws IOException {
      shop.blob(sample.duplicate(), this);
    }

    @Override
    boolean isRight(long id, ByteBuffer echo, boolean last) {
      boolean same = echo.remaining() == sample.remaining();
      for (int at = sample.remaining() - 1; same && at >= 0; at -= 16 * 1024) {
        same = echo.get(echo.position() + at) == sample.get(at);
      }
      return same && (!last || sample.equals(echo));
    }
  }
}
