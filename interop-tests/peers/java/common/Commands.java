package peer;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/** Runs the commands that a test sends: one JSON line in, one JSON line out. */
public final class Commands {
  /** Reads commands and writes their results. */
  public static final ObjectMapper JSON = new ObjectMapper();

  /** One command. */
  public interface Handler {
    /** Returns anything that Jackson can print. */
    Object run(JsonNode arguments) throws Exception;
  }

  private final Map<String, Handler> handlers = new HashMap<>();

  /** Adds a command. */
  public void add(String name, Handler handler) {
    handlers.put(name, handler);
  }

  /** Runs commands in order, and ends the process when standard input ends. */
  void runUntilEndOfInput() throws IOException {
    PrintStream results = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    // Commands have their own thread, so that a stuck one cannot keep the process alive.
    Executor worker = Executors.newSingleThreadExecutor();
    BufferedReader lines =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    lines.lines().forEach(line -> worker.execute(() -> results.println(run(line))));
    Runtime.getRuntime().halt(0);
  }

  private ObjectNode run(String line) {
    ObjectNode result = JSON.createObjectNode();
    try {
      JsonNode command = JSON.readTree(line);
      Object value = handlers.get(command.get("command").asText()).run(command.get("arguments"));
      return result.set("ok", JSON.valueToTree(value));
    } catch (Throwable failure) {
      failure.printStackTrace();
      return result.put("failed", failure.toString());
    }
  }
}
