package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.net.InetSocketAddress;
import java.net.URI;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;

/** The {@code url} and {@code tls} arguments of a command that listens or connects. */
record Endpoint(URI url, JsonNode tls) {
  static final String LOOPBACK = "127.0.0.1";

  Endpoint(JsonNode arguments) {
    this(URI.create(arguments.get("url").asText()), arguments.get("tls"));
  }

  InetSocketAddress address() {
    return new InetSocketAddress(LOOPBACK, url.getPort());
  }

  /** Demands a client certificate if there is a {@code ca} to check it against. */
  SSLEngine serverEngine() {
    SSLEngine engine = engine();
    engine.setUseClientMode(false);
    engine.setNeedClientAuth(tls.has("ca"));
    return engine;
  }

  SSLEngine clientEngine() {
    SSLEngine engine = engine();
    engine.setUseClientMode(true);
    SSLParameters parameters = engine.getSSLParameters();
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
    engine.setSSLParameters(parameters);
    return engine;
  }

  private SSLEngine engine() {
    try {
      return Pem.context(tls).createSSLEngine(url.getHost(), url.getPort());
    } catch (Exception e) {
      throw new IllegalArgumentException("cannot load " + tls, e);
    }
  }
}
