//! Keeps a kind of log line from flooding the log.

use std::time::{Duration, Instant};

/// How many lines may come at once, and how often one more may after that.
const BURST: u32 = 10;
const INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Throttle {
    /// When the lines so far will have been paid for.
    paid_at: Option<Instant>,
    suppressed: u64,
}

impl Throttle {
    pub(super) const fn new() -> Self {
        Self { paid_at: None, suppressed: 0 }
    }

    /// If a line may be written at `now`, the number that were left out before it.
    pub(super) fn admit(&mut self, now: Instant) -> Option<u64> {
        let paid_at = self.paid_at.map_or(now, |at| at.max(now)) + INTERVAL;
        if paid_at > now + BURST * INTERVAL {
            self.suppressed += 1;
            return None;
        }
        self.paid_at = Some(paid_at);
        Some(std::mem::take(&mut self.suppressed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lets_a_burst_through_and_then_one_a_second_with_a_count_of_the_rest() {
        let (mut throttle, start) = (Throttle::new(), Instant::now());
        let mut admit = |second, count| -> Vec<u64> {
            (0..count).filter_map(|_| throttle.admit(start + second * INTERVAL)).collect()
        };
        assert_eq!(admit(0, 100), [0; 10]);
        assert_eq!(admit(1, 100), [90]);
        assert_eq!(admit(60, 11), [99, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    }
}
