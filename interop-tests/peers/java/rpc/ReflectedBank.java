package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.ipc.Server;
import org.apache.avro.ipc.reflect.ReflectRequestor;
import org.apache.avro.ipc.reflect.ReflectResponder;
import org.apache.avro.reflect.ReflectData;

/** Serves and calls {@link Bank} with Avro's reflection API, as an application would. */
public final class ReflectedBank implements Bank {
  static void addTo(Commands commands) {
    commands.add("serve_bank", ReflectedBank::serve);
    commands.add("visit_bank", ReflectedBank::visit);
    commands.add("print_bank", arguments -> ReflectData.get().getProtocol(Bank.class).toString());
  }

  private static int serve(JsonNode arguments) throws Exception {
    ReflectResponder responder = new ReflectResponder(Bank.class, new ReflectedBank());
    Server server = Transports.serve(responder, new Endpoint(arguments));
    server.start();
    return server.getPort();
  }

  /** Makes each kind of call, and reports what came back. */
  private static Map<String, Object> visit(JsonNode arguments) throws Exception {
    Account account = new Account();
    account.cents = 100;
    account.owner = "Ada";
    account.notes = List.of("opened");
    Bank bank = ReflectRequestor.getClient(Bank.class, Transports.connect(new Endpoint(arguments)));
    final Account after = bank.withdraw(account, 30, "lunch");

    List<Object> overdrawn = List.of();
    try {
      bank.withdraw(account, 130, "dinner");
    } catch (Overdrawn error) {
      overdrawn = List.of(error.missing, error.getMessage());
    }
    bank.audit("");
    String failure = "";
    try {
      bank.audit("no books");
    } catch (AvroRuntimeException error) {
      failure = error.getMessage();
    }
    String rate = bank.rate().toString();
    return Map.of("after", after, "overdrawn", overdrawn, "failure", failure, "rate", rate);
  }

  @Override
  public Account withdraw(Account account, int cents, String note) throws Overdrawn {
    if (cents > account.cents) {
      throw new Overdrawn(cents - account.cents);
    }
    account.cents -= cents;
    account.notes = Stream.concat(account.notes.stream(), Stream.of(note)).toList();
    return account;
  }

  @Override
  public void audit(String reason) {
    if (!reason.isEmpty()) {
      throw new IllegalStateException(reason);
    }
  }

  @Override
  public BigDecimal rate() {
    return new BigDecimal("0.333333333333333333333332");
  }
}
