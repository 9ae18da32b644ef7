//! Whether a run reached a workload's targets.

use crate::measurement::{self, Measurement};
use crate::table::{bytes, percent, times};
use crate::workload::{System, Target, Workload};

/// A target beside what was measured.
#[derive(Debug, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) compared: String,
    pub(crate) measured: String,
    pub(crate) target: String,
    pub(crate) met: bool,
}

impl Target {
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
        let at_most = |compared, ratio: f64, limit| Verdict {
            compared,
            measured: times(ratio),
            target: format!("≤ {limit}×"),
            met: ratio <= limit,
        };
        Some(match *self {
            Self::Times(goal, _) | Self::TimesBest(goal, _) => {
                let rivals = self.rivals();
                let lead = |&rival| Some((rival, ours.lead_over(find(rival)?, workload)?));
                let leads: Option<Vec<_>> = rivals.iter().map(lead).collect();
                let (best, lead) = leads?.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
                let what = if workload.has_fixed_rate() { "CPU" } else { "rate" };
                let remark = if rivals.len() > 1 { ", the best rival" } else { "" };
                at_least(format!("{what} of {best}{remark}"), lead, goal)
            }
            Self::OneCore(goal, work) => at_least(
                "most that one core can do".into(),
                ours.per_second * work.as_secs_f64(),
                goal,
            ),
            Self::TimeOfBase(limit) => {
                let ratio = time_of_base(workload, ours, all)?;
                at_most(format!("time of {}", workload.base.as_ref()?), ratio, limit)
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
            Self::TailOfMean(limit) => {
                // Every caller always has one call in flight, so Little's law gives the mean.
                let mean_us = workload.rpc()?.callers as f64 / ours.per_second * 1e6;
                let ratio = ours.p99_us? / mean_us;
                at_most("mean latency, for p99".into(), ratio, limit)
            }
            Self::KeepsUp(goal, limit) => {
                let trials = ours.trials.as_ref()?;
                let limit_ms = limit.as_secs_f64() * 1e3;
                Verdict {
                    compared: "capacity; time to recover".into(),
                    measured: format!(
                        "{}; {}",
                        percent(trials.share_of_capacity),
                        trials.recovery_text()
                    ),
                    target: format!("≥ {}% and ≤ {limit_ms} ms", goal * 100.0),
                    met: trials.share_of_capacity >= goal
                        && trials.recovery_ms.is_some_and(|ms| ms <= limit_ms),
                }
            }
            Self::Either(first, second) => {
                let (first, second) = (first.judge(workload, all)?, second.judge(workload, all)?);
                Verdict {
                    compared: format!("{}; {}", first.compared, second.compared),
                    measured: format!("{}; {}", first.measured, second.measured),
                    target: format!("{} or {}", first.target, second.target),
                    met: first.met || second.met,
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
    use serde_json::{Value, json};

    use crate::catalog;

    fn verdicts(workload: &str, lines: &[Value]) -> Vec<(String, bool)> {
        let all: Vec<_> =
            lines.iter().map(|line| serde_json::from_value(line.clone()).unwrap()).collect();
        let workload = catalog::find(workload).unwrap();
        let judged = workload.targets.iter().filter_map(|target| target.judge(&workload, &all));
        judged.map(|verdict| (verdict.measured, verdict.met)).collect()
    }

    fn line(workload: &str, system: &str, per_second: f64) -> Value {
        json!({"workload": workload, "system": system, "per_second": per_second})
    }

    /// A line for each system of a `service` row, with these figures for three of them.
    fn row(workload: &str, [ours, volo, tcp, others]: [f64; 4]) -> Vec<Value> {
        let named = [("avro-ipc", ours), ("volo-pooled", volo), ("tcp", tcp)];
        let rest = ["tarpc", "volo-multiplexed", "tonic", "java"].map(|system| (system, others));
        named.into_iter().chain(rest).map(|(system, rate)| line(workload, system, rate)).collect()
    }

    #[test]
    fn the_best_rival_counts_and_all_must_have_run() {
        let lines = row("fleet", [2000.0, 800.0, 5000.0, 500.0]);
        assert_eq!(verdicts("fleet", &lines), [("2.50×".into(), false)]);
        assert_eq!(verdicts("fleet", &lines[..6]), []);
    }

    #[test]
    fn one_of_two_alternatives_is_enough() {
        let judge = |rates| verdicts("sparse", &row("sparse", rates));
        assert_eq!(judge([170.0, 100.0, 200.0, 1.0]), [("1.70×; 0.85×".into(), true)]);
        assert_eq!(judge([95.0, 100.0, 100.0, 1.0]), [("0.95×; 0.95×".into(), true)]);
        assert_eq!(judge([94.0, 100.0, 100.0, 1.0]), [("0.94×; 0.94×".into(), false)]);
    }

    #[test]
    fn at_a_fixed_rate_the_cpu_of_both_sides_is_compared() {
        let mut lines = row("steady", [20_000.0; 4]);
        for (line, server_us) in lines.iter_mut().zip([10, 20, 8, 50, 50, 50, 50]) {
            line["client_cpu_us"] = 10.into();
            line["server_cpu_us"] = server_us.into();
        }
        assert_eq!(verdicts("steady", &lines), [("1.50×".into(), true), ("0.90×".into(), false)]);
    }

    #[test]
    fn the_mean_latency_follows_from_the_callers_and_the_rate() {
        let mut line = line("connections-1000", "avro-ipc", 100_000.0);
        line["p99_us"] = 40_000.into();
        assert_eq!(verdicts("connections-1000", &[line]), [("4.00×".into(), false)]);
    }

    #[test]
    fn an_overloaded_server_must_both_keep_up_and_recover() {
        let judge = |share: f64, recovery_ms: Option<u32>| {
            let mut line = line("cpu-netty-2x", "avro-ipc", 1.0);
            for figure in ["capacity", "offered", "success_share", "wasted_share", "client_cores"] {
                line[figure] = 1.into();
            }
            line["share_of_capacity"] = share.into();
            line["recovery_ms"] = recovery_ms.into();
            verdicts("cpu-netty-2x", &[line])
        };
        assert_eq!(judge(0.9, Some(500)), [("90.0%; 500 ms".into(), true)]);
        assert_eq!(judge(0.899, Some(0)), [("89.9%; 0 ms".into(), false)]);
        assert_eq!(judge(1.0, Some(501)), [("100.0%; 501 ms".into(), false)]);
        assert_eq!(judge(1.0, None), [("100.0%; > 1.00 s".into(), false)]);
    }

    #[test]
    fn a_time_is_the_inverse_of_a_rate() {
        let lines = [line("decode", "avro-ipc", 1200.0), line("resolve", "avro-ipc", 1000.0)];
        assert_eq!(verdicts("resolve", &lines), [("1.20×".into(), true)]);
    }
}
