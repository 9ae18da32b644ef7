package peer;

import java.io.IOException;
import org.apache.avro.ipc.HttpServer;
import org.apache.avro.ipc.HttpTransceiver;
import org.apache.avro.ipc.NettyServer;
import org.apache.avro.ipc.NettyTransceiver;
import org.apache.avro.ipc.Responder;
import org.apache.avro.ipc.Server;
import org.apache.avro.ipc.Transceiver;

/** Avro 1.8's server and transceiver for each URL scheme: Netty 3 and Jetty 6. */
final class Transports {
  private Transports() {}

  static Server serve(Responder responder, Endpoint at) throws IOException {
    return switch (at.url().getScheme()) {
      case "netty" -> new NettyServer(responder, at.address());
      case "http" -> new HttpServer(responder, Endpoint.LOOPBACK, at.url().getPort());
      default -> throw new IllegalArgumentException("no server for " + at.url());
    };
  }

  static Transceiver connect(Endpoint to) throws IOException {
    return switch (to.url().getScheme()) {
      case "netty" -> new NettyTransceiver(to.address());
      case "http" -> new HttpTransceiver(to.url().toURL());
      default -> throw new IllegalArgumentException("no transceiver for " + to.url());
    };
  }
}
