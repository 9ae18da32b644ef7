//! What avro-ipc aims for on a workload, and whether a run reached it.

use std::slice;
use std::time::Duration;

use crate::measurement::{self, Measurement};
use crate::table::{bytes, times};
use crate::workload::{System, Workload};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    /// At least this multiple of a rival's rate.
    Times(f64, System),
    /// At least this multiple of the best of these rivals' rates.
    TimesBest(f64, &'static [System]),
    /// At most this multiple of our own time on the workload's base.
    TimeOfBase(f64),
    /// At least this multiple of what one core can do, at this much work a call.
    OneCore(f64, Duration),
    /// At most this much server memory for each connection.
    BytesPerConnection(f64),
}

/// A target beside what was measured.
#[derive(Debug, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) compared: String,
    pub(crate) measured: String,
    pub(crate) target: String,
    pub(crate) met: bool,
}

impl Target {
    pub(crate) fn rivals(&self) -> &[System] {
        match self {
            Self::Times(_, rival) => slice::from_ref(rival),
            Self::TimesBest(_, rivals) => rivals,
            _ => &[],
        }
    }

    /// Gives no verdict unless everything that the target names was measured.
    pub(crate) fn judge(&self, workload: &Workload, all: &[Measurement]) -> Option<Verdict> {
        let find = |system| measurement::find(all, &workload.name, system);
        let ours = find(System::AvroIpc)?;
        let at_least = |compared, ratio: f64, goal| Verdict {
            compared,
            measured: times(ratio),
            target: format!("≥ {goal}×"),
            met: ratio >= goal,
        };
        Some(match *self {
            Self::Times(goal, _) | Self::TimesBest(goal, _) => {
                let rivals: Option<Vec<_>> =
                    self.rivals().iter().map(|&rival| find(rival)).collect();
                let best =
                    rivals?.into_iter().max_by(|a, b| a.per_second.total_cmp(&b.per_second))?;
                let remark = if self.rivals().len() > 1 { ", the best rival" } else { "" };
                at_least(
                    format!("rate of {}{remark}", best.system),
                    ours.per_second / best.per_second,
                    goal,
                )
            }
            Self::OneCore(goal, work) => at_least(
                "most that one core can do".into(),
                ours.per_second * work.as_secs_f64(),
                goal,
            ),
            Self::TimeOfBase(limit) => {
                let ratio = time_of_base(workload, ours, all)?;
                Verdict {
                    compared: format!("time of {}", workload.base.as_ref()?),
                    measured: times(ratio),
                    target: format!("≤ {limit}×"),
                    met: ratio <= limit,
                }
            }
            Self::BytesPerConnection(limit) => {
                let each = ours.server_bytes_per_connection?;
                Verdict {
                    compared: "server memory for each connection".into(),
                    measured: bytes(each),
                    target: format!("≤ {}", bytes(limit)),
                    met: each <= limit,
                }
            }
        })
    }
}

/// A measurement's time as a multiple of the same system's on the workload's base.
pub(crate) fn time_of_base(
    workload: &Workload,
    of: &Measurement,
    all: &[Measurement],
) -> Option<f64> {
    Some(measurement::find(all, workload.base.as_ref()?, of.system)?.per_second / of.per_second)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::catalog;

    fn verdicts(workload: &str, rates: &[(&str, &str, f64)]) -> Vec<(String, bool)> {
        let line = |(workload, system, rate): &(&str, &str, f64)| {
            let object = json!({"workload": workload, "system": system, "per_second": rate});
            serde_json::from_value(object).unwrap()
        };
        let all: Vec<_> = rates.iter().map(line).collect();
        let workload = catalog::find(workload).unwrap();
        let judged = workload.targets.iter().filter_map(|target| target.judge(&workload, &all));
        judged.map(|verdict| (verdict.measured, verdict.met)).collect()
    }

    #[test]
    fn the_best_rival_counts_and_all_must_have_run() {
        let rates = [("avro-ipc", 2000.0), ("tarpc", 500.0), ("tonic", 800.0), ("java", 550.0)];
        let rates = rates.map(|(system, rate)| ("blob-4", system, rate));
        assert_eq!(verdicts("blob-4", &rates), [("2.50×".into(), false)]);
        assert_eq!(verdicts("blob-4", &rates[..2]), []);
    }

    #[test]
    fn a_time_is_the_inverse_of_a_rate() {
        let rates = [("decode", "avro-ipc", 1200.0), ("resolve", "avro-ipc", 1000.0)];
        assert_eq!(verdicts("resolve", &rates), [("1.20×".into(), true)]);
    }
}
