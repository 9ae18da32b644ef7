package peer;

import java.math.BigDecimal;

/** A plain Java interface, whose protocol Avro finds by reflection. */
public interface Bank {
  /** Takes money from an account, and adds the note to it. */
  Account withdraw(Account account, int cents, String note) throws Overdrawn;

  /** Succeeds if the reason is empty, and else fails in a way that it does not declare. */
  void audit(String reason);

  /** The rate of interest. */
  BigDecimal rate();
}
