package peer;

import java.io.IOException;

/** Serves and calls {@code demo.Depot} with avro-grpc. */
public final class Main {
  private Main() {}

  /** Runs commands from standard input. */
  public static void main(String[] args) throws IOException {
    Commands commands = new Commands();
    new GrpcServer().addTo(commands);
    new GrpcClient().addTo(commands);
    commands.runUntilEndOfInput();
  }

  /** The generated interface is found by name, so that this peer also compiles without it. */
  static Class<?> depot() throws ClassNotFoundException {
    return Class.forName("demo.Depot");
  }
}
