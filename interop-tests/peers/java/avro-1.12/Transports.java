package peer;

import io.netty.channel.socket.SocketChannel;
import io.netty.handler.ssl.SslHandler;
import java.util.function.Consumer;
import java.util.function.Supplier;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLEngine;
import org.apache.avro.ipc.DatagramServer;
import org.apache.avro.ipc.DatagramTransceiver;
import org.apache.avro.ipc.HttpTransceiver;
import org.apache.avro.ipc.Responder;
import org.apache.avro.ipc.SaslSocketServer;
import org.apache.avro.ipc.SaslSocketTransceiver;
import org.apache.avro.ipc.Server;
import org.apache.avro.ipc.Transceiver;
import org.apache.avro.ipc.jetty.HttpServer;
import org.apache.avro.ipc.netty.NettyServer;
import org.apache.avro.ipc.netty.NettyTransceiver;
import org.eclipse.jetty.server.SslConnectionFactory;
import org.eclipse.jetty.util.ssl.SslContextFactory;

/** Avro 1.12's server and transceiver for each URL scheme. */
@SuppressWarnings("deprecation") // SocketServer and SocketTransceiver are still in use.
final class Transports {
  private Transports() {}

  static Server serve(Responder responder, Endpoint at) throws Exception {
    int port = at.url().getPort();
    return switch (at.url().getScheme()) {
      case "netty" -> new NettyServer(responder, at.address());
      case "netty+tls" -> new NettyServer(responder, at.address(), tls(at::serverEngine));
      case "http" -> new HttpServer(responder, Endpoint.LOOPBACK, port);
      case "https" -> new HttpServer(responder, jettyTls(at), Endpoint.LOOPBACK, port);
      case "udp" -> new DatagramServer(responder, at.address());
      case "avro" -> new SaslSocketServer(responder, at.address());
      case "socket" -> new org.apache.avro.ipc.SocketServer(responder, at.address());
      default -> throw new IllegalArgumentException("no server for " + at.url());
    };
  }

  static Transceiver connect(Endpoint to) throws Exception {
    return switch (to.url().getScheme()) {
      case "netty" -> new NettyTransceiver(to.address());
      case "netty+tls" -> new NettyTransceiver(to.address(), tls(to::clientEngine));
      case "http" -> new HttpTransceiver(to.url().toURL());
      case "https" -> {
        HttpsURLConnection.setDefaultSSLSocketFactory(Pem.context(to.tls()).getSocketFactory());
        yield new HttpTransceiver(to.url().toURL());
      }
      case "udp" -> new DatagramTransceiver(to.address());
      case "avro" -> new SaslSocketTransceiver(to.address());
      case "socket" -> new org.apache.avro.ipc.SocketTransceiver(to.address());
      default -> throw new IllegalArgumentException("no transceiver for " + to.url());
    };
  }

  private static Consumer<SocketChannel> tls(Supplier<SSLEngine> engine) {
    return channel -> channel.pipeline().addLast(new SslHandler(engine.get()));
  }

  private static SslConnectionFactory jettyTls(Endpoint at) throws Exception {
    SslContextFactory.Server factory = new SslContextFactory.Server();
    factory.setSslContext(Pem.context(at.tls()));
    factory.setNeedClientAuth(at.tls().has("ca"));
    return new SslConnectionFactory(factory, "http/1.1");
  }
}
