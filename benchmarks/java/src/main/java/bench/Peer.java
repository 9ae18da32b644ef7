package bench;

import io.netty.channel.EventLoopGroup;
import io.netty.channel.nio.NioEventLoopGroup;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.avro.ipc.HttpTransceiver;
import org.apache.avro.ipc.Responder;
import org.apache.avro.ipc.Server;
import org.apache.avro.ipc.Transceiver;
import org.apache.avro.ipc.jetty.HttpServer;
import org.apache.avro.ipc.netty.NettyServer;
import org.apache.avro.ipc.netty.NettyTransceiver;
import org.apache.avro.ipc.specific.SpecificRequestor;
import org.apache.avro.ipc.specific.SpecificResponder;

/** Java's server or client, speaking the lines that the harness's worker.rs describes. */
public final class Peer {
  private static final String HOST = "127.0.0.1";

  private Peer() {}

  /** Takes {@code serve|work SCHEME MESSAGE SIZE CALLERS CONNECTIONS RATE [URL]}. */
  public static void main(String[] arguments) {
    // Exits explicitly, because the threads of Netty and Jetty would keep the process alive.
    try {
      boolean http = arguments[1].equals("http");
      boolean traced = arguments[2].equals("cart");
      if (arguments[0].equals("serve")) {
        serve(http, traced);
      } else {
        int count = Integer.parseInt(arguments[4]);
        // Over HTTP a requestor makes one call at a time, so each caller needs its own.
        int connections = http ? count : Integer.parseInt(arguments[5]);
        List<Shop.Callback> shops = new ArrayList<>();
        List<Caller<?>> callers = new ArrayList<>();
        for (int index = 0; index < count; index++) {
          if (index < connections) {
            shops.add(connect(http, traced, URI.create(arguments[7])));
          }
          Shop.Callback shop = shops.get(index % connections);
          callers.add(Caller.of(shop, arguments[2], Integer.parseInt(arguments[3])));
        }
        work(callers, http, Long.parseLong(arguments[6]));
      }
      System.exit(0);
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }

  private static void serve(boolean http, boolean traced) throws Exception {
    Responder responder = new SpecificResponder(Shop.class, new Service());
    if (traced) {
      responder.addRPCPlugin(new Tracing());
    }
    Server server = http ? new HttpServer(responder, HOST, 0) : netty(responder);
    server.start();
    System.out.println((http ? "http://" : "netty://") + HOST + ":" + server.getPort());
    System.in.transferTo(OutputStream.nullOutputStream());
  }

  /** Runs handlers on the I/O threads, one for each core, which saves the hop to a pool. */
  @SuppressWarnings("deprecation") // NettyServer itself uses NioEventLoopGroup.
  private static Server netty(Responder responder) throws InterruptedException {
    EventLoopGroup loop = new NioEventLoopGroup(Runtime.getRuntime().availableProcessors());
    return new NettyServer(responder, new InetSocketAddress(HOST, 0), null, null, null, loop, loop);
  }

  private static Shop.Callback connect(boolean http, boolean traced, URI url) throws Exception {
    Transceiver transceiver =
        http
            ? new HttpTransceiver(url.toURL())
            : new NettyTransceiver(new InetSocketAddress(url.getHost(), url.getPort()));
    SpecificRequestor requestor = new SpecificRequestor(Shop.Callback.class, transceiver);
    if (traced) {
      requestor.addRPCPlugin(new Tracing());
    }
    Shop.Callback shop = SpecificRequestor.getClient(Shop.Callback.class, requestor);
    shop.get(0);
    return shop;
  }

  private static void work(List<Caller<?>> callers, boolean blocking, long rate) throws Exception {
    System.out.println("ready");
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] pace = line.split(" ");
      Round round = new Round(callers.size(), Long.parseLong(pace[1]), rate);
      for (int index = 0; index < callers.size(); index++) {
        callers.get(index).start(round, index, blocking);
      }
      System.out.println(round.endAfter(Double.parseDouble(pace[0])));
    }
  }

  private static final class Service implements Shop {
    @Override
    public User get(long id) {
      return new User(id, Samples.NAME, Samples.EMAIL);
    }

    /** A Java responder is synchronous, so this handler cannot suspend. */
    @Override
    public Cart cart(long id) {
      return Samples.cart(id);
    }

    @Override
    public Order order(Order order) {
      return order;
    }

    @Override
    public ByteBuffer blob(ByteBuffer data) {
      return data;
    }

    @Override
    public void note(long n) {}
  }
}
