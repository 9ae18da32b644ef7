package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** One timed round, which gathers what its callers did. */
final class Round {
  private static final ScheduledExecutorService TIMER =
      Executors.newSingleThreadScheduledExecutor();

  final int callers;

  /** One call in this many is timed. */
  final long stride;

  volatile boolean over;

  /** Calls a second, or 0 for as many as the callers can make. */
  private final long rate;

  private final long start = System.nanoTime();
  private final CountDownLatch running;
  private final List<Long> latencies = new ArrayList<>();
  private long calls;

  Round(int callers, long stride, long rate) {
    this.callers = callers;
    this.stride = stride;
    this.rate = rate;
    this.running = new CountDownLatch(callers);
  }

  /** Starts the round's call of this number when it is due, which without a rate is at once. */
  void whenDue(long number, Runnable call) {
    if (rate == 0) {
      call.run();
      return;
    }
    // Whole milliseconds, so that calls start in the same bursts as under tokio's timer.
    long due = start + TimeUnit.MILLISECONDS.toNanos(number * 1000 / rate + 1);
    TIMER.schedule(call, due - System.nanoTime(), TimeUnit.NANOSECONDS);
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
