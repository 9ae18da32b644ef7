//! A measured process from the outside: pinning it, talking to it, and what Linux says it used.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// How late an answer may be before its process counts as hung.
const PATIENCE: Duration = Duration::from_secs(60);

/// The unit of processor time in `/proc`.
const TICK_SECONDS: f64 = 0.01;

/// A child process, which is ended when this is dropped.
pub(crate) struct Process {
    child: Child,
    input: ChildStdin,
    output: Receiver<String>,
}

impl Process {
    /// Starts a program, on one core or free to use all, and returns its first line with it.
    pub(crate) fn start(words: &[OsString], core: Option<usize>) -> Result<(Self, String)> {
        let mut command = pinned(words, core);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            spawned.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let input = child.stdin.take().context("the process has no input")?;
        let lines =
            BufReader::new(child.stdout.take().context("the process has no output")?).lines();
        let (sender, output) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let process = Self { child, input, output };
        let first_line = process.read_line(Duration::ZERO)?;
        Ok((process, first_line))
    }

    /// Sends a line and returns the answer, which is due after `expected`.
    pub(crate) fn ask(&mut self, line: &str, expected: Duration) -> Result<String> {
        self.input.write_all(format!("{line}\n").as_bytes()).context("the process has ended")?;
        self.read_line(expected)
    }

    fn read_line(&self, expected: Duration) -> Result<String> {
        match self.output.recv_timeout(expected + PATIENCE) {
            Ok(line) => Ok(line),
            Err(RecvTimeoutError::Timeout) => bail!("the process is {PATIENCE:?} late"),
            Err(RecvTimeoutError::Disconnected) => bail!("the process has ended"),
        }
    }

    /// Does `work`, and meanwhile stops the process for `pause` at the end of each `period`.
    pub(crate) fn pausing<T>(
        &self,
        pause: Duration,
        period: Duration,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let id = Pid::from_raw(self.child.id().try_into()?);
        let (working, done) = mpsc::channel::<()>();
        let pauses = thread::spawn(move || {
            while done.recv_timeout(period - pause) == Err(RecvTimeoutError::Timeout) {
                kill(id, Signal::SIGSTOP)?;
                thread::sleep(pause);
                kill(id, Signal::SIGCONT)?;
            }
            nix::Result::Ok(())
        });
        let result = work();
        drop(working);
        pauses.join().ok().context("the thread that pauses a server panicked")??;
        result
    }

    /// The processor time of all its threads so far, in user and kernel mode.
    pub(crate) fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let after_name = stat.rsplit(") ").next().unwrap_or_default();
        let ticks = after_name.split(' ').skip(11).take(2).map(str::parse::<f64>);
        Ok(ticks.sum::<Result<f64, _>>()? * TICK_SECONDS)
    }

    /// Waits, for a few seconds at most, until the process has stopped using the processor.
    pub(crate) fn settle(&self) -> Result<()> {
        for _ in 0..100 {
            let before = self.cpu_seconds()?;
            thread::sleep(Duration::from_secs_f64(3.0 * TICK_SECONDS));
            if self.cpu_seconds()? == before {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn resident_bytes(&self) -> Result<f64> {
        self.memory("VmRSS")
    }

    pub(crate) fn peak_bytes(&self) -> Result<f64> {
        self.memory("VmHWM")
    }

    /// Forgets the peak so far, which belongs to setting up.
    pub(crate) fn reset_peak(&self) -> Result<()> {
        Ok(fs::write(format!("/proc/{}/clear_refs", self.child.id()), "5")?)
    }

    fn memory(&self, key: &str) -> Result<f64> {
        let kibibytes = status(&self.child.id().to_string(), key)?;
        Ok(kibibytes.trim_end_matches(" kB").parse::<f64>()? * 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The command for a program and its arguments, on one core or free to use all.
pub(crate) fn pinned(words: &[OsString], core: Option<usize>) -> Command {
    let taskset = core.map(|core| ["taskset".into(), "-c".into(), core.to_string().into()]);
    let words: Vec<&OsString> = taskset.iter().flatten().chain(words).collect();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    command
}

/// Runs a command to its end and returns what it printed.
pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let output =
        command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    Ok(stdout.into_owned())
}

/// The cores for clients and for servers: the first two that this process may use.
pub(crate) fn two_cores() -> Result<(usize, usize)> {
    match parse_cores(&status("self", "Cpus_allowed_list")?)?[..] {
        [client, server, ..] => Ok((client, server)),
        _ => bail!("the benchmarks need two cores"),
    }
}

fn parse_cores(list: &str) -> Result<Vec<usize>> {
    let mut cores = Vec::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cores.extend(first.parse::<usize>()?..=last.parse()?);
    }
    Ok(cores)
}

fn status(process: &str, key: &str) -> Result<String> {
    let path = format!("/proc/{process}/status");
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read Linux's {path}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    Ok(value.with_context(|| format!("{path} has no {key}"))?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn core_lists_have_ranges_and_single_cores() {
        assert_eq!(super::parse_cores("0,4-6,9").unwrap(), [0, 4, 5, 6, 9]);
    }
}
