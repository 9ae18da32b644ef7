//! The figures of one system on one workload: a line of `--json`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::process::Process;
use crate::round::Round;
use crate::statistics::Sorted;
use crate::trial::TrialFigures;
use crate::workload::{Flavor, System, Twist, Workload};

/// A round, and what its processes used.
pub(crate) struct Observation {
    pub(crate) round: Round,
    pub(crate) client: Usage,
    pub(crate) server: Option<Usage>,
    /// How often the server began its work; counted only in a round with a schedule.
    pub(crate) handler_runs: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Usage {
    cpu_seconds: f64,
    resident_bytes: f64,
    peak_bytes: f64,
}

impl Usage {
    pub(crate) fn of(process: &Process) -> Result<Self> {
        Ok(Self {
            cpu_seconds: process.cpu_seconds()?,
            resident_bytes: process.resident_bytes()?,
            peak_bytes: process.peak_bytes()?,
        })
    }

    /// The growth in time and resident memory, with the later peak.
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            cpu_seconds: self.cpu_seconds - earlier.cpu_seconds,
            resident_bytes: self.resident_bytes - earlier.resident_bytes,
            peak_bytes: self.peak_bytes,
        }
    }
}

/// A workload without a server reports its one process as the client.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Measurement {
    pub(crate) workload: String,
    pub(crate) system: System,
    /// The median of the rounds.
    pub(crate) per_second: f64,
    /// From the slowest round to the fastest, as a fraction of the median.
    pub(crate) spread: Option<f64>,
    pub(crate) p50_us: Option<f64>,
    pub(crate) p99_us: Option<f64>,
    pub(crate) client_cpu_us: Option<f64>,
    pub(crate) server_cpu_us: Option<f64>,
    pub(crate) client_peak_bytes: Option<f64>,
    pub(crate) server_peak_bytes: Option<f64>,
    pub(crate) server_bytes_per_connection: Option<f64>,
    /// The faster runtime, where both were tried.
    pub(crate) runtime: Option<Flavor>,
    /// The rate of each round.
    #[serde(default)]
    pub(crate) rounds: Vec<f64>,
    /// The further figures of an open-loop workload, whose rate counts successes.
    #[serde(flatten)]
    pub(crate) trials: Option<TrialFigures>,
}

impl Measurement {
    pub(crate) fn new(
        workload: &Workload,
        system: System,
        runtime: Option<Flavor>,
        observations: &[Observation],
    ) -> Self {
        let rounds = || observations.iter().map(|each| &each.round);
        let rates: Sorted = rounds().map(Round::per_second).collect();
        let latencies = rounds().flat_map(|round| &round.latencies_ns);
        let latencies_us: Sorted = latencies.map(|&ns| ns as f64 / 1e3).collect();

        let calls = rounds().map(|round| round.calls as f64).sum::<f64>();
        let clients: Vec<Usage> = observations.iter().map(|each| each.client).collect();
        let servers: Vec<Usage> = observations.iter().filter_map(|each| each.server).collect();
        let cpu_us = |side: &[Usage]| {
            let seconds = side.iter().map(|usage| usage.cpu_seconds).reduce(|a, b| a + b)?;
            // An open-loop round counts only some of its calls.
            workload.scenario().is_none().then(|| seconds * 1e6 / calls)
        };
        let peak = |side: &[Usage]| side.iter().map(|usage| usage.peak_bytes).reduce(f64::max);
        let growth: Sorted = servers
            .iter()
            .zip(rounds())
            .map(|(usage, round)| usage.resident_bytes / round.calls as f64)
            .collect();

        Self {
            workload: workload.name.clone(),
            system,
            per_second: rates.median().unwrap_or_default(),
            spread: rates.spread().filter(|spread| observations.len() > 1 && spread.is_finite()),
            p50_us: latencies_us.median(),
            p99_us: latencies_us.quantile(0.99),
            client_cpu_us: cpu_us(&clients),
            server_cpu_us: cpu_us(&servers),
            client_peak_bytes: peak(&clients),
            server_peak_bytes: peak(&servers),
            server_bytes_per_connection: growth
                .median()
                .filter(|_| workload.twist() == Some(Twist::Idle)),
            runtime,
            rounds: rounds().map(Round::per_second).collect(),
            trials: TrialFigures::new(observations, &latencies_us),
        }
    }

    /// How many times better this is than a rival: by rate, or at a fixed rate by CPU for a call.
    pub(crate) fn lead_over(&self, rival: &Self, workload: &Workload) -> Option<f64> {
        if workload.has_fixed_rate() {
            let cpu_us = |of: &Self| Some(of.client_cpu_us? + of.server_cpu_us?);
            return Some(cpu_us(rival)? / cpu_us(self)?);
        }
        Some(self.per_second / rival.per_second)
    }
}

/// The last measurement of a system on a workload, so that a rerun can be appended to a file.
pub(crate) fn find<'a>(
    all: &'a [Measurement],
    workload: &str,
    system: System,
) -> Option<&'a Measurement> {
    all.iter().rfind(|each| each.workload == workload && each.system == system)
}

/// The measurements of a workload, in the order of its systems.
pub(crate) fn measured<'a>(workload: &Workload, all: &'a [Measurement]) -> Vec<&'a Measurement> {
    workload.systems.iter().filter_map(|&system| find(all, &workload.name, system)).collect()
}
