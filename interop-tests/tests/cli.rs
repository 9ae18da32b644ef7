//! The `avro-ipc` command against live peers.

use std::io::{self, BufRead, BufReader, PipeReader};
use std::thread::{self, JoinHandle};

use avro_ipc_cli::Console;
use interop_tests::{Peer, Runtime, fixture};
use serde_json::{Value, json};

/// Starts the command on a thread. Its two output streams share one pipe.
fn start(arguments: &[&str]) -> (JoinHandle<u8>, BufReader<PipeReader>) {
    let (output, input) = io::pipe().unwrap();
    let console = Console::new(input.try_clone().unwrap(), input);
    let arguments: Vec<String> =
        ["avro-ipc"].iter().chain(arguments).map(|&word| word.into()).collect();
    (thread::spawn(move || avro_ipc_cli::run(arguments, console)), BufReader::new(output))
}

#[track_caller]
fn run(arguments: &[&str], status: u8) -> String {
    let (command, output) = start(arguments);
    let output = io::read_to_string(output).unwrap();
    assert_eq!(command.join().unwrap(), status, "{arguments:?}: {output}");
    output
}

fn describes_and_calls(runtime: Runtime, schemes: &[&str]) {
    let depot = fixture("protocols/depot.avpr");
    let mut peer = Peer::start(runtime);
    let urls: Vec<_> = schemes.iter().map(|scheme| peer.serve(scheme, &depot)).collect();
    let text = r#"{"text": "grüß 🦀"}"#;
    for url in &urls {
        let summary = run(&["describe", url], 0);
        assert!(summary.starts_with("protocol demo.Depot\n"), "{summary}");
        assert!(summary.contains("echo(text: string) -> string throws Refused"), "{summary}");
        assert_eq!(run(&["call", url, "echo", text], 0), "\"grüß 🦀\"\n");
        run(&["call", url, "note", r#"{"n": 1}"#], 0);
        assert!(run(&["call", url, "ehco", text], 2).contains(r#"did you mean "echo"?"#));
    }

    peer.script("echo", json!({"error": {"demo.Refused": {"code": 7}}}));
    // Python's server sends every error as text.
    let expected = match runtime {
        Runtime::Python => "the server reported: ",
        _ => r#"the server raised demo.Refused {"code":7}"#,
    };
    for url in &urls {
        let diagnostic = run(&["call", url, "echo", text], 1);
        assert!(diagnostic.contains(expected), "{diagnostic}");
    }
}

#[test]
fn describes_and_calls_java() {
    describes_and_calls(Runtime::Java, &["netty", "http", "avro", "socket"]);
}

#[test]
fn describes_and_calls_python() {
    describes_and_calls(Runtime::Python, &["http"]);
}

#[test]
fn describes_and_calls_avsc() {
    describes_and_calls(Runtime::Avsc, &["netty", "http"]);
}

#[test]
fn javas_client_calls_the_mock() {
    let depot = fixture("protocols/depot.avpr");
    let mut java = Peer::start(Runtime::Java);
    for scheme in ["netty", "http", "avro", "socket"] {
        let mut outcome = |options: &[&str]| {
            let listen = format!("{scheme}://127.0.0.1:0");
            let (mock, output) = start(
                &[&["mock", depot.to_str().unwrap(), "--listen", &listen, "--count", "1"], options]
                    .concat(),
            );
            let mut lines = output.lines().map(Result::unwrap);
            java.connect(lines.next().unwrap().strip_prefix("listening on ").unwrap(), &depot);
            let outcome = java.call("echo", json!({"text": "é"}));
            let logged: Value = serde_json::from_str(&lines.next().unwrap()).unwrap();
            assert_eq!(
                (&logged["message"], &logged["parameters"]),
                (&json!("echo"), &json!({"text": "é"}))
            );
            assert_eq!(mock.join().unwrap(), 0);
            outcome
        };
        assert!(outcome(&[])["response"].is_string());
        assert_eq!(outcome(&["--reply", r#"echo="given""#]), json!({"response": "given"}));
        assert_eq!(
            outcome(&["--reply", r#"echo:error={"code": 7}"#]),
            json!({"error": {"demo.Refused": {"code": 7}}})
        );
    }
}
