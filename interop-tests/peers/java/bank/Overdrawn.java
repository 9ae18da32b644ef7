package peer;

/** The declared error of {@link Bank}. */
public final class Overdrawn extends Exception {
  private static final long serialVersionUID = 1;

  public long missing;

  /** Reflection fills in the fields afterwards. */
  public Overdrawn() {}

  Overdrawn(long missing) {
    super("not enough");
    this.missing = missing;
  }
}
