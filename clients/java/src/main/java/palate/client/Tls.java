package palate.client;

import io.grpc.ChannelCredentials;
import io.grpc.TlsChannelCredentials;
import java.io.IOException;
import java.nio.file.Path;

/** Credentials from PEM files. */
public final class Tls {
  private Tls() {}

  /** Trusts the JVM's authorities. */
  public static ChannelCredentials create() {
    return TlsChannelCredentials.create();
  }

  /** Trusts your own authority. */
  public static ChannelCredentials create(Path ca) throws IOException {
    return create(ca, null, null);
  }

  /** Mutual TLS, with the key in PKCS #8. A null {@code ca} trusts the JVM's authorities. */
  public static ChannelCredentials create(Path ca, Path certificate, Path privateKey) throws IOException {
    if ((certificate == null) != (privateKey == null)) {
      throw new IllegalArgumentException("mutual TLS needs both certificate and privateKey");
    }
    TlsChannelCredentials.Builder tls = TlsChannelCredentials.newBuilder();
    if (ca != null) {
      tls.trustManager(ca.toFile());
    }
    if (certificate != null) {
      tls.keyManager(certificate.toFile(), privateKey.toFile());
    }
    return tls.build();
  }
}
