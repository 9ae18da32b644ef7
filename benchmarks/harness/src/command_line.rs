//! The `avro-ipc` program: how fast `load` calls, and how soon `describe` answers.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;

use crate::process::{self, Process, output_of, pinned};
use crate::round::Round;
use crate::scratch;
use crate::statistics::Sorted;
use crate::table::{markdown, rate, time, times};

const ROUNDS: usize = 5;

/// The part of `load --json` that matters here. A failed call shows in the exit status.
#[derive(Deserialize)]
struct LoadReport {
    per_second: f64,
}

pub(crate) fn run(program: &Path) -> Result<()> {
    let (client_core, server_core) = process::two_cores()?;
    let benchmarks = env::current_exe()?;
    let (_server, url) =
        Process::start(&words(&benchmarks, &["serve", "get-64"]), Some(server_core))?;
    let (mut client, _) =
        Process::start(&words(&benchmarks, &["work", "get-64", &url]), Some(client_core))?;
    let load = words(
        program,
        &["load", &url, "get", r#"{"id": 1001}"#, "--concurrency=64", "--duration=1s", "--json"],
    );
    let describe =
        words(program, &["describe", &scratch::source("protocols/shop.avpr").to_string_lossy()]);

    let (mut typed, mut loaded, mut described) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let round: Round = serde_json::from_str(&client.ask("1", Duration::from_secs(1))?)?;
        typed.push(round.per_second());
        let report: LoadReport =
            serde_json::from_str(&output_of(&mut pinned(&load, Some(client_core)))?)?;
        loaded.push(report.per_second);
        let start = Instant::now();
        output_of(&mut pinned(&describe, None))?;
        described.push(start.elapsed().as_secs_f64());
    }

    let [typed, loaded, described] =
        [typed, loaded, described].map(|all| Sorted::from_iter(all).median().unwrap_or_default());
    let rows = [
        ["Typed client, get-64, calls a second", &rate(typed)],
        ["`load`, calls a second", &rate(loaded)],
        ["`load`, as a share of the typed client", &times(loaded / typed)],
        ["`describe` of a file", &time(described)],
    ]
    .map(|row| row.map(String::from).to_vec());
    print!("{}", markdown(&["Command line", "Measured"], 1, &rows));
    Ok(())
}

fn words(program: &Path, arguments: &[&str]) -> Vec<OsString> {
    [program.into()].into_iter().chain(arguments.iter().map(OsString::from)).collect()
}
