//! The counts and latencies of a load run, and its report.

use std::collections::BTreeMap;
use std::time::Duration;

use avro_ipc::CallError;
use avro_ipc::dynamic::Record;
use avro_ipc::schema::Json;
use hdrhistogram::Histogram;

use crate::console::{Console, harmless};
use crate::failure::{CliResult, Failure};

const PERCENTILES: [(&str, f64); 7] = [
    ("min", 0.0),
    ("p50", 50.0),
    ("p90", 90.0),
    ("p95", 95.0),
    ("p99", 99.0),
    ("p99.9", 99.9),
    ("max", 100.0),
];
const LONGEST_NANOS: u64 = 86_400_000_000_000;
const BAR_WIDTH: u64 = 40;

pub(super) struct Tally {
    /// Of the calls that succeeded, in nanoseconds. Quick failures would flatter them.
    latencies: Histogram<u64>,
    /// For each declared error and each kind of other, the count and the first one.
    errors: BTreeMap<String, (u64, Failure)>,
}

impl Tally {
    pub(super) fn new() -> Self {
        let latencies = Histogram::new_with_max(LONGEST_NANOS, 3).expect("the bounds are valid");
        Self { latencies, errors: BTreeMap::new() }
    }

    #[inline]
    pub(super) fn record(&mut self, latency: Duration, error: Option<CallError<Record>>) {
        let Some(error) = error else {
            return self.latencies.saturating_record(latency.as_nanos() as u64);
        };
        let kind = match &error {
            CallError::Declared(error) => error.name().to_owned(),
            CallError::Failed(error) => format!("{:?}", error.kind()).to_lowercase(),
        };
        self.errors.entry(kind).or_insert_with(|| (0, error.into())).0 += 1;
    }

    fn failed(&self) -> u64 {
        self.errors.values().map(|(count, _)| count).sum()
    }

    pub(super) fn calls(&self) -> u64 {
        self.latencies.len() + self.failed()
    }

    /// Fails with the gravest status that any call had.
    pub(super) fn verdict(&self) -> CliResult {
        let Some(status) = self.errors.values().map(|(_, first)| first.status).max() else {
            return Ok(());
        };
        Err(Failure::new(
            status,
            format_args!("{} of {} calls failed", self.failed(), self.calls()),
        ))
    }

    fn percentiles(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let known = PERCENTILES.into_iter().filter(|_| !self.latencies.is_empty());
        known.map(|(name, percent)| (name, self.latencies.value_at_percentile(percent)))
    }

    /// Upper bounds in the series 1, 2, 5, 10 microseconds and so on, with their counts, from the
    /// first that has any calls to the last.
    fn buckets(&self) -> Vec<(u64, u64)> {
        let bounds = (3..15).flat_map(|power| [1, 2, 5].map(|step| step * 10u64.pow(power)));
        let (mut buckets, mut counted) = (Vec::new(), 0);
        for bound in bounds {
            let within = self.latencies.count_between(0, bound);
            if within > 0 && counted < self.latencies.len() {
                buckets.push((bound, within - counted));
            }
            counted = within;
        }
        buckets
    }

    pub(super) fn to_json(&self, elapsed: Duration) -> Json {
        let count = |count: u64| Json::Integer(count as i64);
        let millis = |nanos: u64| Json::Float(nanos as f64 / 1e6);
        let errors = self.errors.iter().map(|(kind, (calls, first))| {
            Json::object([
                ("kind", kind.as_str().into()),
                ("count", count(*calls)),
                ("first", first.text.as_str().into()),
            ])
        });
        let buckets = self.buckets().into_iter().map(|(bound, calls)| {
            Json::object([("up_to_ms", millis(bound)), ("count", count(calls))])
        });
        Json::object([
            ("calls", count(self.calls())),
            ("errors", count(self.failed())),
            ("seconds", elapsed.as_secs_f64().into()),
            ("per_second", (self.calls() as f64 / elapsed.as_secs_f64()).into()),
            (
                "latency_ms",
                Json::object(self.percentiles().map(|(name, nanos)| (name, millis(nanos)))),
            ),
            ("histogram", Json::Array(buckets.collect())),
            ("error_kinds", Json::Array(errors.collect())),
        ])
    }

    pub(super) fn print(&self, elapsed: Duration, console: &Console) -> CliResult {
        console.line(format_args!("Calls       {} in {elapsed:.2?}", self.calls()))?;
        console.line(format_args!(
            "Throughput  {:.1} calls/s",
            self.calls() as f64 / elapsed.as_secs_f64()
        ))?;
        console.line(format_args!("Errors      {}", self.failed()))?;
        for (kind, (calls, first)) in &self.errors {
            console.line(harmless(&format!("  {calls} {kind}, first: {}", first.text)))?;
        }
        let buckets = self.buckets();
        let Some(largest) = buckets.iter().map(|&(_, calls)| calls).max() else { return Ok(()) };
        console.line("\nLatency")?;
        for (name, nanos) in self.percentiles() {
            console.line(format_args!("  {name:<6}{:>9.1?}", Duration::from_nanos(nanos)))?;
        }
        console.line("\nHistogram")?;
        for (bound, calls) in buckets {
            let bar = "#".repeat((calls * BAR_WIDTH).div_ceil(largest) as usize);
            console.line(
                format!("  <= {:>5?} {calls:>10} {bar}", Duration::from_nanos(bound)).trim_end(),
            )?;
        }
        Ok(())
    }
}
