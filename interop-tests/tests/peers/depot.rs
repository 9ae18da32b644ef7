//! The `depot` program, on every URL scheme.

use std::process::Command;

use avro_ipc_transports::{ClientTls, Connector};
use interop_tests::{Peer, Process, Runtime, fixture};
use serde_json::json;

use crate::support::{Transport, assert_mentions, assert_peer_failed, port_of};

avro_ipc::include_protocol!("protocols/depot.avpr");

const PROGRAM: &str = env!("CARGO_BIN_EXE_depot");

/// Returns the process and the URL that it printed.
fn start(arguments: &[&str]) -> (Process, String) {
    let mut depot = Process::start_server([PROGRAM].iter().chain(arguments));
    let url = depot.read_line().strip_prefix("listening on ").unwrap().to_owned();
    (depot, url)
}

#[test]
fn serves_java_on_every_scheme_that_java_has() {
    let mut java = Peer::start(Runtime::Java);
    for scheme in ["netty", "netty+tls", "http", "https", "avro", "socket"] {
        let transport = Transport::new(scheme);
        let identity = &transport.certificates.server;
        let address = format!("{scheme}://127.0.0.1:0");
        let mut arguments = vec![address.as_str()];
        if transport.is_tls() {
            arguments.extend([&identity.certificate, &identity.key].map(|f| f.to_str().unwrap()));
        }
        let (_depot, url) = start(&arguments);

        java.connect_with(&url, &fixture("protocols/depot.avpr"), transport.peer_options());
        assert_eq!(java.call("note", json!({"n": 1})), json!({"response": null}));
        let mut echo = |text: &str| java.call("echo", json!({"text": text}));
        assert_eq!(echo("refuse"), json!({"error": {"demo.Refused": {"code": 7}}}));
        assert_peer_failed(&echo("crash"), "crash");
        assert_eq!(echo(scheme), json!({"response": scheme}));
    }
}

#[tokio::test]
async fn serves_unix_sockets_and_deflate() {
    let directory = tempfile::tempdir().unwrap();
    let unix = format!("netty+unix://{}/depot", directory.path().display());
    for address in [unix.as_str(), "netty://127.0.0.1:0?compression=deflate"] {
        let (_depot, url) = start(&[address]);
        let client = DepotClient::new(avro_ipc_transports::connect(&url).await.unwrap());
        assert_eq!(client.echo("hello").await.unwrap(), "hello");
    }
}

#[tokio::test]
async fn prints_the_certificate_that_it_makes_for_localhost() {
    for scheme in ["netty+tls", "https"] {
        let (depot, url) = start(&[&format!("{scheme}://127.0.0.1:0")]);
        let certificate = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&certificate, depot.log()).unwrap();

        let connector = Connector::new().tls(ClientTls::new().ca_file(certificate.path()).unwrap());
        let url = format!("{scheme}://localhost:{}", port_of(&url));
        let client = DepotClient::new(connector.connect(&url).await.unwrap());
        assert_eq!(client.echo("hello").await.unwrap(), "hello");
    }
}

#[test]
fn refuses_bad_arguments() {
    for (arguments, cause) in [(&[][..], "usage"), (&["gopher://127.0.0.1:0"], "gopher")] {
        let output = Command::new(PROGRAM).args(arguments).output().unwrap();
        assert!(!output.status.success());
        assert_mentions(String::from_utf8_lossy(&output.stderr), cause);
    }
}
