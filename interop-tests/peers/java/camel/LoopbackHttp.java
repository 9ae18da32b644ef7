package peer;

import java.io.IOException;
import org.apache.avro.ipc.Server;
import org.apache.avro.ipc.jetty.HttpServer;
import org.apache.avro.ipc.specific.SpecificResponder;
import org.apache.camel.component.avro.spi.AvroRpcHttpServerFactory;

/** Makes the same server as Camel's own factory, which would listen on every interface. */
public final class LoopbackHttp implements AvroRpcHttpServerFactory {
  @Override
  public Server create(SpecificResponder responder, int port) throws IOException {
    return new HttpServer(responder, "127.0.0.1", port);
  }
}
