//! yaq's fake daemons and its client, yaqc.

use std::io::{self, BufRead, BufReader, PipeReader};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use avro_ipc::{Context, Map, SystemError};
use avro_ipc_cli::Console;
use avro_ipc_transports::{Connector, Server, connect};
use futures_util::future::join_all;
use interop_tests::{Peer, Process, ReservedPort, Runtime, fixture};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Transport, assert_mentions, failure, port_of};

avro_ipc::include_protocol!("protocols/instrument.avpr");

/// Our own view of the fakes. Each has some of these messages, and none has them all.
mod ours {
    use avro_ipc::Map;

    #[avro_ipc::service]
    pub(super) trait Fake {
        async fn id(&self) -> Map<Option<String>>;
        async fn get_channel_names(&self) -> Vec<String>;
        async fn get_destination(&self) -> f64;
        /// The daemons take one double, and answer.
        #[avro(one_way)]
        async fn set_position(&self, comment: String, position: i32);
        async fn in_limits(&self, position: String) -> bool;
        /// The daemons have a parameter with a default.
        async fn measure(&self) -> i64;
        async fn set_identifier(&self, identifier: String) -> f64;
    }
}

struct Fakes {
    peer: Peer,
    ports: Vec<ReservedPort>,
    directory: TempDir,
}

impl Fakes {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { peer: Peer::start(Runtime::Yaq), ports: Vec::new(), directory }
    }

    fn start(&mut self, kind: &str) -> String {
        let (port, directory) = (ReservedPort::default(), self.directory.path());
        self.peer
            .ask("start", json!({"kind": kind, "port": port.number(), "directory": directory}));
        let url = format!("yaq://{}", port.address());
        self.ports.push(port);
        url
    }
}

/// Starts the `avro-ipc` command on a thread. Its two output streams share one pipe.
fn start(arguments: &[&str]) -> (JoinHandle<u8>, BufReader<PipeReader>) {
    let (output, input) = io::pipe().unwrap();
    let console = Console::new(input.try_clone().unwrap(), input);
    let arguments = Vec::from_iter(["avro-ipc"].iter().chain(arguments).map(|it| it.to_string()));
    (thread::spawn(move || avro_ipc_cli::run(arguments, console)), BufReader::new(output))
}

#[track_caller]
fn run(arguments: &[&str]) -> String {
    let (command, output) = start(arguments);
    let output = io::read_to_string(output).unwrap();
    assert_eq!(command.join().unwrap(), 0, "{arguments:?}: {output}");
    output
}

#[track_caller]
fn call(arguments: &[&str]) -> Value {
    serde_json::from_str(&run(&[&["call"], arguments].concat())).unwrap()
}

fn yaqc(peer: &mut Peer, message: &str, arguments: Value) -> Result<Value, String> {
    peer.try_ask("call", json!({"message": message, "arguments": arguments}))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_and_a_generated_client_drive_every_fake() {
    let mut fakes = Fakes::new();
    let kinds: Vec<String> = serde_json::from_value(fakes.peer.ask("kinds", json!({}))).unwrap();
    assert_eq!(kinds.len(), 9);
    for kind in &kinds {
        let url = &fakes.start(kind);
        assert_eq!(run(&["ping", url]), "ready\n");
        let summary = run(&["describe", url]);
        assert!(summary.starts_with(&format!("protocol {kind}\n")), "{summary}");
        assert_eq!(call(&[url, "id"])["kind"], **kind);

        let fake = ours::FakeClient::new(connect(url).await.unwrap());
        assert_eq!(fake.id().await.unwrap()["name"].as_deref(), Some("under-test"));
        let lacking = if summary.contains("set_position(") {
            fake.set_position("dropped", 1).await.unwrap();
            assert_eq!(call(&[url, "get_destination"]), 1.0, "{kind}");
            call(&[url, "set_position", r#"{"position": 0.5}"#]);
            assert_eq!(fake.get_destination().await.unwrap(), 0.5, "{kind}");
            failure(fake.get_channel_names().await)
        } else {
            let names = fake.get_channel_names().await.unwrap();
            assert_eq!(call(&[url, "get_channel_names"]), json!(names));
            failure(fake.get_destination().await)
        };
        assert!(!lacking.may_have_been_sent());
        assert_mentions(lacking, "has no message");

        // Together these are far more than a TCP segment.
        let ids = join_all((0..200).map(|_| fake.id().metadata("padding", [0; 999]))).await;
        assert!(ids.into_iter().all(|id| id.unwrap()["kind"].as_ref() == Some(kind)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_daemons_errors_and_arrays_arrive_and_a_misfit_is_not_sent() {
    let mut fakes = Fakes::new();
    let urls = ["fake-discrete-hardware", "fake-furnace", "fake-camera"].map(|it| fakes.start(it));
    let [discrete, furnace, camera] = urls
        .each_ref()
        .map(|url| ours::FakeClient::new(Connector::new().connect_lazy(url).unwrap()));

    for size in [1, 1 << 20] {
        let error = failure(discrete.set_identifier(&"x".repeat(size)).await);
        assert!(error.remote_text().unwrap().starts_with("KeyError"), "{error:.200}");
    }
    let misfit = failure(furnace.in_limits("hot").await);
    assert!(!misfit.may_have_been_sent());
    assert_mentions(misfit, "position");
    let (id, metadata) = furnace.id().with_reply_metadata().await;
    assert!(id.is_ok() && metadata.is_empty(), "{metadata:?}");

    assert!(camera.measure().await.unwrap() >= 1);
    let mapping = &call(&[&urls[2], "get_mappings"])["x_index"];
    assert_eq!((&mapping["version"], &mapping["shape"][0]), (&json!(3), &json!(1)), "{mapping}");

    let balanced = ours::FakeClient::new(Connector::new().balance(&urls).unwrap());
    for _ in 0..30 {
        assert_eq!(balanced.id().await.unwrap()["name"].as_deref(), Some("under-test"));
    }
}

#[derive(Default)]
struct Stage(Mutex<f64>);

impl Instrument for Stage {
    async fn id(&self, _: &Context) -> Result<Map<Option<String>>, SystemError> {
        Ok(Map::from_iter([("name".to_owned(), Some("stage".to_owned()))]))
    }

    async fn get_units(&self, _: &Context) -> Result<Option<String>, SystemError> {
        Ok(Some("mm".to_owned()))
    }

    async fn get_position(&self, _: &Context) -> Result<f64, SystemError> {
        Ok(*self.0.lock().unwrap())
    }

    async fn set_position(&self, _: &Context, position: f64) -> Result<(), SetPositionError> {
        match position {
            ..0.0 => return Err(SystemError::new("it is stuck").into()),
            25.0.. => return Err(OutOfRange { limit: 25 }.into()),
            _ => *self.0.lock().unwrap() = position,
        }
        Ok(())
    }

    async fn home(&self, _: &Context) {
        *self.0.lock().unwrap() = 0.0;
    }

    async fn flatten(&self, _: &Context, array: Ndarray) -> Result<Ndarray, SystemError> {
        Ok(Ndarray { shape: vec![array.shape.iter().product()], ..array })
    }

    async fn subtract(
        &self,
        _: &Context,
        (): (),
        start: i32,
        (): (),
        amount: i32,
    ) -> Result<i32, SystemError> {
        Ok(start - amount)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn yaqc_drives_a_rust_daemon() {
    let server = Server::bind("yaq://127.0.0.1:0").await.unwrap();
    let port = port_of(server.url());
    tokio::spawn(server.serve(InstrumentServer::new(Stage::default())));
    let peer = &mut Peer::start(Runtime::Yaq);
    assert_eq!(peer.ask("connect", json!({"port": port})), json!(["has-position"]));

    let set = peer.ask("use_property", json!({"name": "position", "arguments": [2.5]}));
    assert_eq!(set, json!([2.5, "mm"]));
    assert_eq!(yaqc(peer, "set_position", json!([-1])).unwrap_err(), "it is stuck");
    assert_eq!(yaqc(peer, "set_position", json!([30])).unwrap_err(), r#"OutOfRange {"limit":25}"#);
    assert_eq!(yaqc(peer, "get_position", json!([])), Ok(json!(2.5)));
    assert_eq!(yaqc(peer, "home", json!([])), Ok(json!(null)));
    assert_eq!(yaqc(peer, "get_position", json!([])), Ok(json!(0.0)));
    assert_eq!(yaqc(peer, "subtract", json!([null, 9, null, 4])), Ok(json!(5)));
    assert_eq!(yaqc(peer, "subtract", json!([null, 9, null])), Ok(json!(8)));
    for columns in [3, 50_000] {
        let numbers = Vec::from_iter(0..2 * columns);
        let rows = json!({"ndarray": Vec::from_iter(numbers.chunks(columns)), "dtype": "<i4"});
        let flat = yaqc(peer, "flatten", json!([rows])).unwrap();
        assert!(flat == json!({"ndarray": numbers, "dtype": "<i4"}), "{columns} columns");
    }
}

#[test]
fn yaqc_drives_the_mock_of_every_fake() {
    let mut fakes = Fakes::new();
    let kinds: Vec<String> = serde_json::from_value(fakes.peer.ask("kinds", json!({}))).unwrap();
    let array = r#"{"shape": [1, 2], "typestr": "|u1", "data": "AB", "version": 3}"#;
    for kind in &kinds {
        let url = fakes.start(kind);
        let traits = fakes.peer.ask("connect", json!({"port": port_of(&url)}));
        let is_sensor = traits.as_array().unwrap().contains(&json!("is-sensor"));
        let has_arrays = kind == "fake-camera";
        let reply = match (has_arrays, is_sensor) {
            (true, _) => format!(r#"get_measured={{"image": {array}}}"#),
            (false, true) => r#"get_measured={"level": 7}"#.to_owned(),
            (false, false) => "get_position=1.5".to_owned(),
        };
        // The constructor calls `id`, and a property is read twice before its units.
        let count = if is_sensor { "2" } else { "4" };
        let listen = "yaq://127.0.0.1:0";
        let (mock, output) =
            start(&["mock", &url, "--listen", listen, "--count", count, "--reply", &reply]);
        let mut lines = output.lines().map(Result::unwrap);
        let listening = lines.find(|line| !line.starts_with("warning")).unwrap();
        let port = port_of(listening.strip_prefix("listening on ").expect(&listening));

        let peer = &mut fakes.peer;
        assert_eq!(peer.ask("connect", json!({"port": port})), traits);
        if has_arrays {
            let image = json!({"image": {"ndarray": [[65, 66]], "dtype": "|u1"}});
            assert_eq!(yaqc(peer, "get_measured", json!([])), Ok(image));
        } else if is_sensor {
            assert_eq!(yaqc(peer, "get_measured", json!([])), Ok(json!({"level": 7})));
        } else {
            let read = peer.ask("use_property", json!({"name": "position", "arguments": []}));
            assert_eq!(read[0], 1.5);
        }
        // This closes yaqc's connection, which the mock would otherwise wait for.
        peer.ask("connect", json!({"port": port_of(&url)}));
        assert_eq!(mock.join().unwrap(), 0);
    }
}

#[test]
fn yaqc_is_told_the_transport_of_another_port() {
    let mut peer = Peer::start(Runtime::Yaq);
    for scheme in ["netty", "netty+tls", "http", "https", "avro", "socket"] {
        let address = format!("{scheme}://127.0.0.1:0");
        let mut depot = Process::start_server([env!("CARGO_BIN_EXE_depot"), &address]);
        let error = peer.try_ask("connect", json!({"port": port_of(&depot.read_line())}));
        assert_eq!(error.unwrap_err(), format!("this port speaks Avro RPC as {scheme}://..."));
    }
}

#[test]
fn the_command_calls_depot() {
    let mut depot = Process::start_server([env!("CARGO_BIN_EXE_depot"), "yaq://127.0.0.1:0"]);
    let url = &depot.read_line().replace("listening on ", "");
    assert_eq!(call(&[url, "echo", r#"{"text": "é"}"#]), "é");
    run(&["call", url, "note", r#"{"n": 1}"#]);
}

/// Java would take parameters in its own schemas for ones in ours.
#[tokio::test(flavor = "multi_thread")]
async fn javas_socket_server_is_not_taken_for_a_daemon() {
    let mut java = Peer::start(Runtime::Java);
    let url = Transport::new("socket").peer_serves(&mut java, &fixture("protocols/depot.avpr"));
    let channel = connect(url.replace("socket:", "yaq:")).await.unwrap();
    assert_mentions(channel.remote_protocol().await.unwrap_err(), "socket://");
}
