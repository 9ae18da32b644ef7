//! A child process that is driven line by line, and ends when its standard input does.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::ReservedPort;
use crate::install::cannot_start;

/// Only a stuck peer takes this long.
const PATIENCE: Duration = Duration::from_secs(120);
const LOG_LINES_SHOWN: usize = 60;

/// A shell watches standard input on behalf of a program that does not.
const RUN_UNTIL_END_OF_INPUT: &str = r#""$@" & exec >&-; read -r _; kill "$!"; wait"#;

/// A child process that ends with its test, even if the test process is killed.
#[derive(Debug)]
pub struct Process {
    child: Child,
    lines: Receiver<String>,
    log: NamedTempFile,
}

impl Process {
    /// Runs a server that would otherwise run for ever. `command_line` starts with the program.
    pub fn start_server(command_line: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", RUN_UNTIL_END_OF_INPUT, "sh"]).args(command_line);
        Self::start(command)
    }

    /// Waits for the next line of standard output.
    #[track_caller]
    pub fn read_line(&mut self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the peer did not answer")
    }

    /// What it has written to standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap_or_default()).into_owned()
    }

    /// The command must end when its standard input does.
    pub(crate) fn start(mut command: Command) -> Self {
        let log = NamedTempFile::new().expect("a temporary file");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(log.reopen().expect("a temporary file"));
        let mut child = command.spawn().unwrap_or_else(|error| cannot_start(&command, &error));

        let output = BufReader::new(child.stdout.take().expect("a piped output"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { child, lines, log }
    }

    pub(crate) fn wait_until_listening(&self, port: &ReservedPort) {
        let deadline = Instant::now() + PATIENCE;
        while TcpStream::connect(port.address()).is_err() {
            assert!(Instant::now() < deadline, "the server does not listen");
            thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    pub(crate) fn exchange(&mut self, line: &str) -> String {
        let input = self.child.stdin.as_mut().expect("the peer was killed");
        writeln!(input, "{line}").expect("the peer has ended");
        self.read_line()
    }

    pub(crate) fn kill(&mut self) {
        self.child.kill().expect("the child can be killed");
        self.child.wait().expect("the child can be waited for");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // `wait` closes standard input first. A failure would only mean that it is gone already.
        let _ = self.child.wait();
        if thread::panicking() {
            let log = self.log();
            // Stack frames would crowd out the messages.
            let lines: Vec<&str> = log.lines().filter(|line| !line.starts_with("\tat ")).collect();
            let shown = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("The end of the peer's log:\n{}", shown.join("\n"));
        }
    }
}
