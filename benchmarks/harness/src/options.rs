//! The command line, and the workloads that it selects.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Parser};

use crate::catalog::Suite;
use crate::workload::{Flavor, System, Workload};

/// Measures avro-ipc beside its rivals. Needs Linux and two cores.
#[derive(Debug, Parser)]
#[command(name = "benchmarks")]
pub(crate) enum Command {
    /// Calls shaped like a real service's, on all cores, beside tarpc, volo, tonic, Java and bare TCP
    Service(Options),
    /// Calls with one core a side, beside tarpc, tonic, Java and bare sockets
    Rpc(Options),
    /// Encoding, decoding and container files, beside prost and the Avro crates
    Codec(Options),
    /// Unusual data and large protocols, small and ten times larger (needs `--features shapes`)
    Shapes(Options),
    /// Callers, connections, payload sizes, transports, layers and mixed pairs with Java
    Load(Options),
    /// Useful work under too much load, beside tarpc and tonic; fairness; hedging
    Overload(Options),
    /// The rate of `avro-ipc load` beside the typed client's, and the time of `avro-ipc describe`
    Cli {
        /// A release build of the `avro-ipc` program
        program: PathBuf,
    },
    /// The dependencies and clean build time of a minimal service, beside tonic's
    Build {
        /// Count the dependencies and build nothing
        #[arg(long)]
        count_only: bool,
    },
    /// Turns the output of `--json` into Markdown tables and a chart
    Report {
        /// Files of JSON lines
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Write an SVG chart to this file
        #[arg(long, value_name = "FILE")]
        chart: Option<PathBuf>,
        /// Write an SVG chart of the `overload` suite to this file
        #[arg(long, value_name = "FILE")]
        overload_chart: Option<PathBuf>,
    },
    /// Runs one server, and prints its URL, until standard input ends
    Serve(Role),
    /// Runs one client or codec, for each number of seconds on standard input
    Work {
        #[command(flatten)]
        role: Role,
        /// The URL that `serve` printed
        url: Option<String>,
    },
}

#[derive(Args, Debug)]
pub(crate) struct Options {
    /// Print one JSON object a line instead of tables
    #[arg(long)]
    pub(crate) json: bool,
    /// Run only this workload; a final `*` matches any ending (repeatable)
    #[arg(long = "workload", value_name = "NAME")]
    workloads: Vec<String>,
    /// Run only this system (repeatable)
    #[arg(long = "system", value_name = "NAME")]
    systems: Vec<System>,
    /// How many rounds each system gets
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) rounds: u16,
    /// The length of a round [default: service 1, rpc 1, codec 0.3, load 2, overload 1.5, shapes 0.04]
    #[arg(long, value_parser = seconds)]
    pub(crate) seconds: Option<Duration>,
    /// Java's warm-up; the others get at most half a round
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = seconds)]
    pub(crate) warm_up: Duration,
}

/// What one worker process does.
#[derive(Args, Debug)]
pub(crate) struct Role {
    /// The workload's name
    pub(crate) workload: String,
    /// Whose code runs
    #[arg(long, default_value = "avro-ipc")]
    pub(crate) system: System,
    /// Which of tokio's runtimes
    #[arg(long, default_value = "multi-thread")]
    pub(crate) runtime: Flavor,
}

pub(crate) fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Options {
    /// The chosen workloads of a suite, each with only the chosen systems.
    pub(crate) fn select(&self, suite: Suite) -> Result<Vec<Workload>> {
        let mut workloads = suite.workloads();
        for pattern in &self.workloads {
            let names: Vec<&str> = workloads.iter().map(|workload| &*workload.name).collect();
            let known = names.iter().any(|name| matches(pattern, name));
            ensure!(known, "no workload matches {pattern:?}; there are {}", names.join(", "));
        }
        workloads.retain_mut(|workload| {
            if !self.systems.is_empty() {
                workload.systems.retain(|system| self.systems.contains(system));
            }
            let named = self.workloads.iter().any(|pattern| matches(pattern, &workload.name));
            (named || self.workloads.is_empty()) && !workload.systems.is_empty()
        });
        ensure!(!workloads.is_empty(), "none of these systems runs any of these workloads");
        Ok(workloads)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(arguments: &str) -> Result<Vec<String>> {
        let words = ["benchmarks", "rpc"].into_iter().chain(arguments.split_whitespace());
        let Command::Rpc(options) = Command::try_parse_from(words)? else { unreachable!() };
        let workloads = options.select(Suite::Rpc)?;
        Ok(workloads.iter().map(|each| format!("{} {:?}", each.name, each.systems)).collect())
    }

    #[test]
    fn workloads_and_systems_are_repeatable() {
        let chosen = select("--workload blob-4 --workload get-* --system tcp --system java");
        assert_eq!(chosen.unwrap(), ["get-1 [Java, Tcp]", "get-64 [Java]", "blob-4 [Java, Tcp]"]);
    }

    #[test]
    fn a_wrong_selection_is_explained() {
        let error = |arguments| select(arguments).unwrap_err().to_string();
        assert!(error("--workload encode").contains("there are get-1, get-64"));
        assert!(error("--system serde_avro_fast").contains("none of these systems"));
        assert!(error("--rounds 0").contains("--rounds"));
        assert!(error("--seconds=-1").contains("negative"));
    }
}
