//! The commands that peers understand.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::Runtime;
use crate::process::Process;

/// A running peer. It can hold any number of servers, and one client at a time.
///
/// Its log is printed if the test fails.
#[derive(Debug)]
pub struct Peer {
    process: Process,
}

impl Peer {
    /// Starts the peer, after installing it if need be.
    pub fn start(runtime: Runtime) -> Self {
        Self { process: Process::start(runtime.command()) }
    }

    /// Runs any of the commands in the peer's source. An error holds the exception's text.
    #[track_caller]
    pub fn try_ask(&mut self, command: &str, arguments: Value) -> Result<Value, String> {
        let line = json!({"command": command, "arguments": arguments}).to_string();
        let mut answer: Value =
            serde_json::from_str(&self.process.exchange(&line)).expect("the peer answers in JSON");
        match answer["failed"].as_str() {
            Some(failure) => Err(failure.to_owned()),
            None => Ok(answer["ok"].take()),
        }
    }

    /// Runs a command that has to succeed.
    #[track_caller]
    pub fn ask(&mut self, command: &str, arguments: Value) -> Value {
        match self.try_ask(command, arguments) {
            Ok(result) => result,
            Err(failure) => panic!("the peer's `{command}` failed: {failure}"),
        }
    }

    /// Serves a protocol file on a free port, and returns the URL.
    ///
    /// A message returns its first parameter, or null if that is its response type, until it is
    /// given a [script](Self::script). Java also returns each call's metadata with its reply.
    #[track_caller]
    pub fn serve(&mut self, scheme: &str, protocol: &Path) -> String {
        self.serve_with(scheme, 0, protocol, json!({}))
    }

    /// Serves on a given port (0 for a free one), with more `options`.
    ///
    /// The TLS schemes need `tls`, from [`Identity::to_json`](crate::Identity::to_json). With a
    /// `ca` in it, the server demands a client certificate.
    #[track_caller]
    pub fn serve_with(
        &mut self,
        scheme: &str,
        port: u16,
        protocol: &Path,
        mut options: Value,
    ) -> String {
        options["url"] = json!(format!("{scheme}://127.0.0.1:{port}"));
        options["protocol"] = json!(protocol);
        format!("{scheme}://127.0.0.1:{}", self.ask("serve", options))
    }

    /// Sets how the peer's servers answer a message.
    ///
    /// | Key of `script` | Effect |
    /// |---|---|
    /// | `response` | Returns this value |
    /// | `error` | Throws this value of the error union, such as `{"demo.Refused": {"code": 7}}` |
    /// | `crash` | Fails with this text in a way that the protocol does not declare |
    /// | `journal` | First appends the parameters to this [`Journal::path`] |
    /// | `delay_ms` | Sleeps between the journal entry and the answer (Java only) |
    #[track_caller]
    pub fn script(&mut self, message: &str, mut script: Value) {
        script["message"] = json!(message);
        self.ask("script", script);
    }

    /// Makes the peer a client of `url`, speaking the given protocol file.
    #[track_caller]
    pub fn connect(&mut self, url: &str, protocol: &Path) {
        self.connect_with(url, protocol, json!({}));
    }

    /// Connects with more `options`, for Java: `tls`, and `metadata` and `handshake_metadata` as
    /// objects of strings.
    #[track_caller]
    pub fn connect_with(&mut self, url: &str, protocol: &Path, mut options: Value) {
        options["url"] = json!(url);
        options["protocol"] = json!(protocol);
        self.ask("connect", options);
    }

    /// Has the client make a call. The outcome is `{"response": VALUE}`, a declared
    /// `{"error": {NAME: VALUE}}`, or `{"failure": TEXT}`.
    #[track_caller]
    pub fn call(&mut self, message: &str, parameters: Value) -> Value {
        self.call_all(message, [parameters]).remove(0)
    }

    /// Has the client make many calls, at once if its transport can, and returns their outcomes.
    #[track_caller]
    pub fn call_all(
        &mut self,
        message: &str,
        calls: impl IntoIterator<Item = Value>,
    ) -> Vec<Value> {
        let outcomes =
            self.ask("call", json!({"message": message, "calls": Value::from_iter(calls)}));
        serde_json::from_value(outcomes).expect("a list of outcomes")
    }

    /// Has the client call a message from bytes to bytes, with a payload too large for JSON.
    #[track_caller]
    pub fn call_with_bytes(&mut self, message: &str, payload: &[u8]) -> Vec<u8> {
        let directory = tempfile::tempdir().expect("a temporary directory");
        let [request, response] = ["request", "response"].map(|name| directory.path().join(name));
        fs::write(&request, payload).expect("a writable temporary directory");
        let arguments = json!({"message": message, "file": request, "response_file": response});
        self.ask("call_with_file", arguments);
        fs::read(response).expect("the peer wrote the response")
    }

    /// Ends the peer as a crash would, and returns once its ports are closed.
    pub fn kill(mut self) {
        self.process.kill();
    }
}

/// A file in which servers note the calls that they ran. It outlives a peer that is killed.
#[derive(Debug)]
pub struct Journal(NamedTempFile);

impl Default for Journal {
    fn default() -> Self {
        Self(NamedTempFile::new().expect("a temporary file"))
    }
}

impl Journal {
    /// The value for the `journal` key of a [script](Peer::script).
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The parameters of every call so far.
    pub fn calls(&self) -> Vec<Value> {
        let bytes = fs::read(self.path()).expect("a readable journal");
        let finished = bytes.split_inclusive(|&b| b == b'\n').filter(|line| line.ends_with(b"\n"));
        finished.map(|line| serde_json::from_slice(line).expect("a line of JSON")).collect()
    }
}
