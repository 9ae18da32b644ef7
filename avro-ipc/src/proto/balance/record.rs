//! The test of whether an endpoint fails more often than the others do.
//!
//! It is Page's cumulative sum. If the others fail at the rate `p`, it weighs the odds that this
//! endpoint fails at the rate halfway from `p` to 1. Beside faultless servers, three failures
//! decide it. The more the others fail, the more it takes, and if they always fail, no number does.

use std::f64::consts::LN_2;

/// The logarithm of the odds at which an endpoint is an outlier. Chance seldom gives such odds.
const THRESHOLD: f64 = 8.0;
/// The others are taken to fail at least this often, so that two failures are never enough.
const LEAST_RATE: f64 = 0.01;
/// The number of calls over which an endpoint's failure rate is averaged.
const RATE_WINDOW: f64 = 64.0;
/// Failures in a row count as load until the others have ended this many calls.
const PENALTY_CALLS: u64 = 20;
/// So many mistakes of callers in a row may be the server's, as when its keys are stale.
const MISTAKES_IN_A_ROW: u32 = 3;

/// A count of calls that have ended.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) calls: u64,
    pub(super) failures: u64,
}

impl Tally {
    pub(super) fn add(&mut self, has_failed: bool) {
        self.calls += 1;
        self.failures += u64::from(has_failed);
    }

    pub(super) fn minus(self, part: Self) -> Self {
        Self { calls: self.calls - part.calls, failures: self.failures - part.failures }
    }

    /// Laplace's estimate, which is a half when nothing is known.
    fn rate(self) -> f64 {
        (self.failures + 1) as f64 / (self.calls + 2) as f64
    }
}

/// How one endpoint has done lately. A `total` is the tally of all endpoints.
#[derive(Debug, Default)]
pub(super) struct Record {
    /// A moving average of its failures.
    pub(super) rate: f64,
    /// Its failures since its last success.
    pub(super) streak: u32,
    /// The total of calls at its last failure.
    failed_at: u64,
    /// The calls in a row whose callers it has blamed, and the total of calls at the last.
    mistakes: (u32, u64),
    /// While it is in doubt: the total before the failure that began that, and its own calls since.
    doubt: Option<(Tally, Tally)>,
}

impl Record {
    /// Counts a call here and in `total`, and says whether the endpoint is now an outlier.
    /// `usual_rate` is the long-run failure rate of the others.
    pub(super) fn add(&mut self, has_failed: bool, total: &mut Tally, usual_rate: f64) -> bool {
        let before = *total;
        total.add(has_failed);
        self.rate += (f64::from(u8::from(has_failed)) - self.rate) / RATE_WINDOW;
        self.streak = if has_failed { self.streak.saturating_add(1) } else { 0 };
        if has_failed {
            self.failed_at = total.calls;
            self.doubt.get_or_insert((before, Tally::default()));
        }
        let Some((start, own)) = &mut self.doubt else { return false };
        own.add(has_failed);
        let others = total.minus(*start).minus(*own);
        let rate = others.rate().max(usual_rate).max(LEAST_RATE);
        let odds = own.failures as f64 * ((1.0 + rate) / (2.0 * rate)).ln()
            - (own.calls - own.failures) as f64 * LN_2;
        if !has_failed && odds <= 0.0 {
            self.doubt = None;
        }
        // Without a success elsewhere, nothing shows that any server could do better.
        has_failed && odds > THRESHOLD && others.failures < others.calls
    }

    /// Notes whether a call got a system error that blames its caller.
    pub(super) fn note_mistake(&mut self, is_mistake: bool, total: Tally) {
        self.mistakes =
            (if is_mistake { self.mistakes.0.saturating_add(1) } else { 0 }, total.calls);
    }

    /// Its `load`, or more. A server that fails at once has no calls in flight, and would otherwise
    /// draw them all. One that blames every caller counts as no less busy than the busiest.
    pub(super) fn apparent_load(&self, load: usize, most_load: usize, total: Tally) -> usize {
        let is_recent = |at| total.calls - at < PENALTY_CALLS;
        let blames_all = self.mistakes.0 >= MISTAKES_IN_A_ROW && is_recent(self.mistakes.1);
        let penalty = if is_recent(self.failed_at) { self.streak as usize } else { 0 };
        penalty + if blames_all { most_load } else { load }
    }
}
