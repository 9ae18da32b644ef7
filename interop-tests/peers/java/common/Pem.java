package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Loads the PEM files of a {@code tls} argument: {@code ca}, {@code certificate}, {@code key}. */
final class Pem {
  static final String PASSWORD = "password";

  private Pem() {}

  static SSLContext context(JsonNode tls) throws Exception {
    KeyStore store = keyStore(tls);
    KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
    keys.init(store, PASSWORD.toCharArray());
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
    return context;
  }

  static KeyStore keyStore(JsonNode tls) throws Exception {
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    if (tls.has("ca")) {
      store.setCertificateEntry("ca", certificate(tls.get("ca")));
    }
    if (tls.has("key")) {
      Certificate[] chain = {certificate(tls.get("certificate"))};
      store.setKeyEntry("identity", key(tls.get("key")), PASSWORD.toCharArray(), chain);
    }
    return store;
  }

  private static Certificate certificate(JsonNode path) throws Exception {
    try (InputStream in = Files.newInputStream(Path.of(path.asText()))) {
      return CertificateFactory.getInstance("X.509").generateCertificate(in);
    }
  }

  private static PrivateKey key(JsonNode path) throws Exception {
    String base64 = Files.readString(Path.of(path.asText())).replaceAll("-----.*-----", "");
    byte[] der = Base64.getMimeDecoder().decode(base64);
    return KeyFactory.getInstance("EC").generatePrivate(new PKCS8EncodedKeySpec(der));
  }
}
