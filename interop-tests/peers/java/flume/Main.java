package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.flume.Channel;
import org.apache.flume.ChannelSelector;
import org.apache.flume.Context;
import org.apache.flume.Event;
import org.apache.flume.Transaction;
import org.apache.flume.api.RpcClient;
import org.apache.flume.api.RpcClientFactory;
import org.apache.flume.channel.ChannelProcessor;
import org.apache.flume.channel.MemoryChannel;
import org.apache.flume.channel.ReplicatingChannelSelector;
import org.apache.flume.conf.Configurables;
import org.apache.flume.event.EventBuilder;
import org.apache.flume.source.AvroSource;

/** Flume's Avro source and its RPC client, set up by Flume's own {@code properties}. */
public final class Main {
  private static final String CAPACITY = "10000";

  /** An event as tests write it, with one character for each byte of the body. */
  record JsonEvent(Map<String, String> headers, String body) {}

  private final Channel channel = new MemoryChannel();

  private Main() {
    channel.setName("channel");
    Configurables.configure(
        channel,
        new Context(
            Map.of("capacity", CAPACITY, "transactionCapacity", CAPACITY, "keep-alive", "0")));
    channel.start();
  }

  /** Runs commands from standard input. */
  public static void main(String[] args) throws IOException {
    Main flume = new Main();
    Commands commands = new Commands();
    commands.add("start_source", flume::startSource);
    commands.add("take_events", arguments -> flume.takeEvents());
    commands.add("send", Main::send);
    commands.add("write_key_store", Main::writeKeyStore);
    commands.runUntilEndOfInput();
  }

  private Object startSource(JsonNode arguments) {
    Context context = new Context();
    properties(arguments).forEach((key, value) -> context.put((String) key, (String) value));
    context.put("bind", "127.0.0.1");
    ChannelSelector selector = new ReplicatingChannelSelector();
    selector.setChannels(List.of(channel));
    AvroSource source = new AvroSource();
    source.setName("source-" + context.getString("port"));
    Configurables.configure(source, context);
    source.setChannelProcessor(new ChannelProcessor(selector));
    source.start();
    return null;
  }

  private List<JsonEvent> takeEvents() {
    List<JsonEvent> events = new ArrayList<>();
    Transaction transaction = channel.getTransaction();
    transaction.begin();
    for (Event event = channel.take(); event != null; event = channel.take()) {
      String body = new String(event.getBody(), StandardCharsets.ISO_8859_1);
      events.add(new JsonEvent(event.getHeaders(), body));
    }
    transaction.commit();
    transaction.close();
    return events;
  }

  /** Sends the first event by {@code append}, and the rest in batches of Flume's default size. */
  private static Object send(JsonNode arguments) throws Exception {
    List<Event> events = new ArrayList<>();
    for (JsonEvent event : Commands.JSON.treeToValue(arguments.get("events"), JsonEvent[].class)) {
      byte[] body = event.body().getBytes(StandardCharsets.ISO_8859_1);
      events.add(EventBuilder.withBody(body, event.headers()));
    }
    RpcClient client = RpcClientFactory.getInstance(properties(arguments));
    client.append(events.get(0));
    client.appendBatch(events.subList(1, events.size()));
    // Closing takes Netty seconds; the connection ends with the process.
    return null;
  }

  private static String writeKeyStore(JsonNode arguments) throws Exception {
    try (OutputStream out = Files.newOutputStream(Path.of(arguments.get("file").asText()))) {
      Pem.keyStore(arguments.get("tls")).store(out, Pem.PASSWORD.toCharArray());
    }
    return Pem.PASSWORD;
  }

  private static Properties properties(JsonNode arguments) {
    return Commands.JSON.convertValue(arguments.get("properties"), Properties.class);
  }
}
