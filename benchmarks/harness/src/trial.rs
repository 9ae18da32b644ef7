//! What an open-loop round found, and the figures that several of them give.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::measurement::Observation;
use crate::statistics::Sorted;
use crate::table::time;

/// The timeout of every scheduled call.
pub(crate) const TIMEOUT: Duration = Duration::from_millis(500);

/// The longest recovery that a round can measure.
const LONGEST_RECOVERY: Duration = TIMEOUT.saturating_mul(2);

/// How long calls go on after an overload. A recovery counts once it has held for a timeout.
pub(crate) const RECOVERY_WATCH: Duration = LONGEST_RECOVERY.saturating_add(TIMEOUT);

/// One scheduled call.
pub(crate) struct Outcome {
    /// Counted from the start of the schedule.
    pub(crate) sent: Duration,
    /// Only a call that got its reply within the timeout has one.
    pub(crate) latency: Option<Duration>,
}

impl Outcome {
    pub(crate) fn answered(&self) -> Option<Duration> {
        Some(self.sent + self.latency?)
    }
}

/// The start of an overload that is not measured, because even a server that runs every call
/// answers in time: until its queue is a timeout long, and those calls have been answered.
pub(crate) fn filling_time(load: f64) -> Duration {
    // A capacity that was measured 3% too low must not let the filling reach into the figures.
    TIMEOUT.div_f64(0.97 * load - 1.0) + TIMEOUT
}

/// The time from the end of an overload to the start of the last call that failed, if it is short
/// enough to tell.
pub(crate) fn recovery(calls: &[Outcome], end: Duration) -> Option<Duration> {
    let failures = calls.iter().filter(|call| call.latency.is_none());
    let last = failures.map(|call| call.sent).max().unwrap_or_default();
    Some(last.saturating_sub(end)).filter(|&time| time <= LONGEST_RECOVERY)
}

/// The client's findings in one round. Rates are in calls a second.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Trial {
    pub(crate) capacity: f64,
    pub(crate) offered: f64,
    /// Of the measured calls; in a flood, of those on the other connection.
    pub(crate) success_share: f64,
    pub(crate) recovery: Option<Duration>,
    pub(crate) client_cores: f64,
    /// The calls before the schedule began, which all succeeded.
    pub(crate) earlier_calls: u64,
    /// Those of the whole schedule, measured or not.
    pub(crate) successes: u64,
}

/// The median of each figure over the rounds, and the slowest recovery.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct TrialFigures {
    pub(crate) capacity: f64,
    pub(crate) offered: f64,
    pub(crate) share_of_capacity: f64,
    pub(crate) success_share: f64,
    /// Missing if a round ended before the server had recovered.
    pub(crate) recovery_ms: Option<f64>,
    /// The share of the handler's runs that gave no caller a reply in time.
    pub(crate) wasted_share: f64,
    /// The processor time that the load generator took, in cores.
    pub(crate) client_cores: f64,
    pub(crate) p999_us: Option<f64>,
}

impl TrialFigures {
    /// Gives nothing for rounds that had no schedule.
    pub(crate) fn new(observations: &[Observation], latencies_us: &Sorted) -> Option<Self> {
        let trials = observations.iter().map(|each| Some((each, each.round.trial.as_ref()?)));
        let trials: Vec<_> = trials.collect::<Option<_>>()?;
        let median = |figure: fn(&Observation, &Trial) -> f64| {
            trials.iter().map(|(each, trial)| figure(each, trial)).collect::<Sorted>().median()
        };
        let slowest = trials
            .iter()
            .try_fold(Duration::ZERO, |slowest, (_, trial)| Some(slowest.max(trial.recovery?)));
        Some(Self {
            capacity: median(|_, trial| trial.capacity)?,
            offered: median(|_, trial| trial.offered)?,
            share_of_capacity: median(|each, trial| each.round.per_second() / trial.capacity)?,
            success_share: median(|_, trial| trial.success_share)?,
            recovery_ms: slowest.map(|time| time.as_secs_f64() * 1e3),
            wasted_share: median(|each, trial| {
                let runs = each.handler_runs.saturating_sub(trial.earlier_calls);
                runs.saturating_sub(trial.successes) as f64 / runs.max(1) as f64
            })?,
            client_cores: median(|_, trial| trial.client_cores)?,
            p999_us: latencies_us.quantile(0.999),
        })
    }

    pub(crate) fn recovery_text(&self) -> String {
        let never = || format!("> {}", time(LONGEST_RECOVERY.as_secs_f64()));
        self.recovery_ms.map_or_else(never, |ms| format!("{ms:.0} ms"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovery_ends_with_the_last_failure() {
        let ms = Duration::from_millis;
        let recovery_with = |failures: &[u64]| {
            let call = |sent| Outcome {
                sent: ms(sent),
                latency: (!failures.contains(&sent)).then_some(ms(1)),
            };
            recovery(&(0..3500).map(call).collect::<Vec<_>>(), ms(2000))
        };
        assert_eq!(recovery_with(&[1999]), Some(ms(0)));
        assert_eq!(recovery_with(&[2010, 2300]), Some(ms(300)));
        assert_eq!(recovery_with(&[3000]), Some(ms(1000)));
        assert_eq!(recovery_with(&[3001]), None);
    }
}
