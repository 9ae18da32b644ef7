package peer;

import java.util.List;
import org.apache.avro.reflect.Nullable;

/** A record of {@link Bank}. */
public final class Account {
  public long cents;
  @Nullable public String owner;
  public List<String> notes;
}
