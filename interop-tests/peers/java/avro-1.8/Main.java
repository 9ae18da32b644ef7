package peer;

import java.io.IOException;

/** The peer built on Apache Avro 1.8: RPC only. */
public final class Main {
  private Main() {}

  /** Runs commands from standard input. */
  public static void main(String[] args) throws IOException {
    Commands commands = new Commands();
    new ScriptedServer().addTo(commands);
    new Client().addTo(commands);
    ReflectedBank.addTo(commands);
    commands.runUntilEndOfInput();
  }
}
