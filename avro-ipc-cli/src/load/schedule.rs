//! When each call of a load run starts, and when the run ends. Times count from its start.

use std::cell::Cell;
use std::time::Duration;

const DEFAULT_COUNT: u64 = 10_000;
/// The lateness that is made up for, since timers are coarser than the interval between calls.
const CATCH_UP: Duration = Duration::from_millis(10);

pub(super) struct Schedule {
    count: u64,
    duration: Duration,
    rate: Option<f64>,
    started_calls: Cell<u64>,
    /// How far a stalled server has pushed the schedule back. Catching up would exceed the rate.
    slip: Cell<Duration>,
}

/// What a free caller does next.
#[derive(Debug, PartialEq)]
pub(super) enum Turn {
    CallAt(Duration),
    StopAt(Duration),
}

impl Schedule {
    pub(super) fn new(count: Option<u64>, duration: Option<Duration>, rate: Option<f64>) -> Self {
        Self {
            count: count.unwrap_or(if duration.is_some() { u64::MAX } else { DEFAULT_COUNT }),
            duration: duration.unwrap_or(Duration::MAX),
            rate,
            started_calls: Cell::new(0),
            slip: Cell::default(),
        }
    }

    pub(super) fn take_turn(&self, now: Duration) -> Turn {
        let number = self.started_calls.get();
        let due = self.rate.map_or(Duration::ZERO, |rate| {
            let planned = Duration::from_secs_f64(number as f64 / rate);
            self.slip.set(self.slip.get().max(now.saturating_sub(planned + CATCH_UP)));
            planned + self.slip.get()
        });
        if number >= self.count || now.max(due) >= self.duration {
            // The last call has a whole interval too, or the report would exceed the rate.
            return Turn::StopAt(due.min(self.duration));
        }
        self.started_calls.set(number + 1);
        Turn::CallAt(due)
    }

    /// How much of the run is over, from 0 to 1.
    pub(super) fn progress(&self, finished_calls: u64, now: Duration) -> f64 {
        (finished_calls as f64 / self.count as f64).max(now.div_duration_f64(self.duration))
    }
}

#[cfg(test)]
mod tests {
    use super::Turn::{CallAt, StopAt};
    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    #[test]
    fn the_calls_that_a_stall_held_up_are_not_made_up_for() {
        let schedule = Schedule::new(None, Some(ms(6000)), Some(100.0));
        for due in (0..1000).step_by(10).map(ms) {
            assert_eq!(schedule.take_turn(due), CallAt(due));
        }
        // The 400 calls of the next four seconds are not made: the rest keep their intervals.
        for due in (4990..6000).step_by(10).map(ms) {
            assert_eq!(schedule.take_turn(ms(5000)), CallAt(due));
        }
        assert_eq!(schedule.take_turn(ms(5000)), StopAt(ms(6000)));
    }

    #[test]
    fn a_coarse_timer_does_not_lower_the_rate() {
        let schedule = Schedule::new(Some(1000), None, Some(1000.0));
        for due in 0..1000u64 {
            assert_eq!(schedule.take_turn(ms(due.next_multiple_of(8))), CallAt(ms(due)));
        }
        assert_eq!(schedule.take_turn(ms(1000)), StopAt(ms(1000)));
    }
}
