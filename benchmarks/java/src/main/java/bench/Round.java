package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** One timed round, which gathers what its callers did. */
final class Round {
  final int callers;

  /** One call in this many is timed. */
  final long stride;

  volatile boolean over;

  private final long start = System.nanoTime();
  private final CountDownLatch running;
  private final List<Long> latencies = new ArrayList<>();
  private long calls;

  Round(int callers, long stride) {
    this.callers = callers;
    this.stride = stride;
    this.running = new CountDownLatch(callers);
  }

  synchronized void add(long callsMade, List<Long> nanoseconds) {
    calls += callsMade;
    latencies.addAll(nanoseconds);
    running.countDown();
  }

  /** Returns the round's figures as JSON. */
  String endAfter(double seconds) throws InterruptedException {
    Thread.sleep((long) (seconds * 1000));
    over = true;
    running.await();
    double elapsed = (System.nanoTime() - start) / 1e9;
    return "{\"calls\":%s,\"seconds\":%s,\"latencies_ns\":%s}".formatted(calls, elapsed, latencies);
  }
}
