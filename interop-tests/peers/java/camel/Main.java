package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.camel.CamelContext;
import org.apache.camel.Exchange;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.avro.AvroConstants;
import org.apache.camel.impl.DefaultCamelContext;

/** Camel routes from one Avro endpoint to another, which note each call that they pass on. */
public final class Main {
  private final CamelContext camel = new DefaultCamelContext();
  private final BlockingQueue<List<Object>> calls = new LinkedBlockingQueue<>();

  private Main() {
    camel.start();
  }

  /** Runs commands from standard input. */
  public static void main(String[] args) throws IOException {
    Main peer = new Main();
    Commands commands = new Commands();
    commands.add("route", peer::route);
    commands.add("take_calls", arguments -> peer.takeCalls());
    commands.runUntilEndOfInput();
  }

  private Object route(JsonNode arguments) throws Exception {
    String from = arguments.get("from").asText();
    String to = arguments.get("to").asText();
    RouteBuilder.addRoutes(camel, routes -> routes.from(from).process(this::note).to(to));
    return null;
  }

  /** Notes the message's name, and its parameters as Camel decoded them. */
  private void note(Exchange exchange) {
    List<Object> call = new ArrayList<>();
    call.add(exchange.getIn().getHeader(AvroConstants.AVRO_MESSAGE_NAME));
    for (Object parameter : (Object[]) exchange.getIn().getBody()) {
      call.add(parameter instanceof CharSequence ? parameter.toString() : parameter);
    }
    calls.add(call);
  }

  private List<List<Object>> takeCalls() {
    List<List<Object>> taken = new ArrayList<>();
    calls.drainTo(taken);
    return taken;
  }
}
