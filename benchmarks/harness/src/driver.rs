//! Runs a suite: starts each system's processes, warms them up, and has them take turns.

use std::env;
use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::catalog::Suite;
use crate::measurement::{Measurement, Observation, Usage};
use crate::options::Options;
use crate::process::{self, Process};
use crate::round::Round;
use crate::workload::{Flavor, Message, Rpc, Scenario, System, Task, Transport, Twist, Workload};
use crate::{java, report};

/// About how many calls a second are timed.
const SAMPLES_PER_SECOND: f64 = 10_000.0;

/// How long a pausing server stops.
const PAUSE: Duration = Duration::from_millis(200);

/// How often it stops.
const PAUSE_PERIOD: Duration = Duration::from_secs(1);

pub(crate) fn run(suite: Suite, options: &Options) -> Result<()> {
    let workloads = options.select(suite)?;
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; its figures mean nothing");
    }
    let length = options.seconds.unwrap_or(Duration::from_secs_f64(suite.seconds()));
    let mut all = Vec::new();
    let mut failures = 0;
    let compared = |earlier: &Workload, later: &Workload| {
        later.base.as_ref().is_some_and(|base| *base == earlier.name)
            || later.base.is_some() && later.base == earlier.base
    };
    for group in workloads.chunk_by(compared) {
        let names: Vec<&str> = group.iter().map(|workload| &*workload.name).collect();
        eprintln!("measuring {}", names.join(", "));
        let mut contestants: Vec<_> = group.iter().flat_map(Contestant::all_of).collect();
        let entered = contestants.len();
        contestants.retain_mut(|each| each.survives(|each| each.warm_up(options.warm_up, length)));
        for _ in 0..options.rounds {
            contestants.retain_mut(|each| each.survives(|each| each.run_round(length)));
        }
        failures += entered - contestants.len();

        for measurement in fastest_runtimes(&contestants) {
            if options.json {
                println!("{}", serde_json::to_string(&measurement)?);
            }
            all.push(measurement);
        }
    }
    if !options.json {
        print!("{}", report::tables(&all));
    }
    ensure!(failures == 0, "{failures} of the measurements failed");
    Ok(())
}

/// One measurement for each workload and system: that of its faster runtime.
fn fastest_runtimes(contestants: &[Contestant<'_>]) -> Vec<Measurement> {
    let all: Vec<Measurement> = contestants.iter().map(Contestant::summary).collect();
    all.chunk_by(|a, b| (&a.workload, a.system) == (&b.workload, b.system))
        .filter_map(|same| same.iter().max_by(|a, b| a.per_second.total_cmp(&b.per_second)))
        .cloned()
        .collect()
}

/// One system on one workload and runtime.
struct Contestant<'a> {
    workload: &'a Workload,
    system: System,
    runtime: Option<Flavor>,
    processes: Option<Processes>,
    stride: u64,
    observations: Vec<Observation>,
}

impl<'a> Contestant<'a> {
    fn all_of(workload: &'a Workload) -> Vec<Self> {
        // The `service` rows compare what `#[tokio::main]` gives everybody.
        let has_fixed_runtime = workload.needs_fresh_processes()
            || workload.rpc().is_some_and(|rpc| rpc.message == Message::Cart);
        let mut all = Vec::new();
        for &system in &workload.systems {
            let is_rival_on_tokio =
                matches!(system, System::Tarpc | System::Tonic | System::Tcp | System::Hyper);
            let runtimes = if is_rival_on_tokio && !has_fixed_runtime {
                &[Some(Flavor::MultiThread), Some(Flavor::CurrentThread)][..]
            } else {
                &[None]
            };
            all.extend(runtimes.iter().map(|&runtime| Self {
                workload,
                system,
                runtime,
                processes: None,
                stride: 1,
                observations: Vec::new(),
            }));
        }
        all
    }

    /// Takes a step, and reports its failure so that the others can go on.
    fn survives(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> bool {
        step(self)
            .inspect_err(|error| {
                eprintln!("error: {} on {}: {error:#}", self.system, self.workload.name)
            })
            .is_ok()
    }

    fn warm_up(&mut self, longest: Duration, round: Duration) -> Result<()> {
        if self.workload.needs_fresh_processes() {
            return Ok(());
        }
        let mut processes = self.start()?;
        // Warming up runs the code that times calls too, but seldom.
        let warm = processes
            .run(if processes.has_java { longest } else { longest.min(round / 2) }, 101)?;
        // An odd stride does not keep step with batches, whose sizes are powers of two.
        self.stride = (warm.round.per_second() / SAMPLES_PER_SECOND) as u64 | 1;
        self.processes = Some(processes);
        Ok(())
    }

    fn run_round(&mut self, length: Duration) -> Result<()> {
        let observation = match &mut self.processes {
            Some(processes) => processes.run(length, self.stride)?,
            None => self.start()?.run(length, self.stride)?,
        };
        self.observations.push(observation);
        Ok(())
    }

    fn start(&self) -> Result<Processes> {
        let (client_system, server_system) = self.system.sides();
        let (client_core, server_core) = process::two_cores()?;
        let (client_core, server_core) = match self.workload.twist() {
            _ if self.workload.rpc().is_some_and(|rpc| rpc.is_apart) => {
                (Some(client_core), Some(server_core))
            }
            Some(Twist::Unpinned | Twist::OpenLoop(_)) => (None, None),
            Some(Twist::UnpinnedServer) => (Some(client_core), None),
            _ => (Some(client_core), Some(server_core)),
        };
        let scenario = self.workload.scenario();
        let (servers, url) = match self.workload.task {
            Task::Local(_) => (Vec::new(), None),
            Task::Rpc(Rpc { transport: Transport::Memory, .. }) => {
                (Vec::new(), Some("memory".into()))
            }
            Task::Rpc(_) => {
                let count = if matches!(scenario, Some(Scenario::Pauses { .. })) { 3 } else { 1 };
                let words = self.words("serve", server_system)?;
                let started = (0..count).map(|_| Process::start(&words, server_core));
                let (servers, urls): (Vec<_>, Vec<_>) = started.collect::<Result<_>>()?;
                (servers, Some(urls.join(",").into()))
            }
        };
        let mut words = self.words("work", client_system)?;
        words.extend(url);
        let (client, _ready) = Process::start(&words, client_core)?;
        client.reset_peak()?;
        Ok(Processes {
            client,
            servers,
            scenario,
            has_java: [client_system, server_system].contains(&System::Java),
        })
    }

    /// The command line of one side.
    fn words(&self, subcommand: &str, system: System) -> Result<Vec<OsString>> {
        if let (System::Java, Task::Rpc(rpc)) = (system, self.workload.task) {
            return java::words(subcommand, rpc);
        }
        let mut words = vec![env::current_exe()?.into()];
        words.extend(
            [subcommand, &self.workload.name, &format!("--system={system}")].map(OsString::from),
        );
        let runtime = self.runtime.and_then(|flavor| flavor.to_possible_value());
        words.extend(runtime.map(|flavor| format!("--runtime={}", flavor.get_name()).into()));
        Ok(words)
    }

    fn summary(&self) -> Measurement {
        Measurement::new(self.workload, self.system, self.runtime, &self.observations)
    }
}

struct Processes {
    client: Process,
    /// CPU and memory are measured on the first.
    servers: Vec<Process>,
    scenario: Option<Scenario>,
    has_java: bool,
}

impl Processes {
    fn run(&mut self, length: Duration, stride: u64) -> Result<Observation> {
        let client_before = Usage::of(&self.client)?;
        let server_before = self.servers.first().map(Usage::of).transpose()?;
        let longest = self.scenario.map_or(length, |scenario| scenario.measured(length));
        let mut ask = || self.client.ask(&format!("{} {stride}", length.as_secs_f64()), longest);
        let answer = match self.scenario {
            Some(Scenario::Pauses { .. }) => self.servers[0].pausing(PAUSE, PAUSE_PERIOD, ask)?,
            _ => ask()?,
        };
        let client = Usage::of(&self.client)?.since(client_before);
        let server = self.servers.first().map(Usage::of).transpose()?;
        let server = server.zip(server_before).map(|(now, before)| now.since(before));
        if self.has_java {
            // The JIT compiler finishes its queue now, and not during another system's round.
            self.servers.iter().chain([&self.client]).try_for_each(Process::settle)?;
        }
        let round: Round = serde_json::from_str(&answer)?;
        let mut handler_runs = 0;
        if self.scenario.is_some() {
            for server in &mut self.servers {
                handler_runs += server.ask("runs", Duration::ZERO)?.parse::<u64>()?;
            }
        }
        Ok(Observation { round, client, server, handler_runs })
    }
}
