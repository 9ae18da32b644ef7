package peer;

import java.io.IOException;

/** The peer built on Apache Avro 1.12: RPC, the binary encoding, files and the compilers. */
public final class Main {
  private Main() {}

  /** Runs commands from standard input. */
  public static void main(String[] args) throws IOException {
    Commands commands = new Commands();
    new ScriptedServer().addTo(commands);
    new Client().addTo(commands);
    ReflectedBank.addTo(commands);
    Idl.addTo(commands);
    Binary.addTo(commands);
    LogicalValues.addTo(commands);
    Storage.addTo(commands);
    CodeGenerator.addTo(commands);
    commands.runUntilEndOfInput();
  }
}
