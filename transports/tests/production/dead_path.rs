//! A path that silently drops packets, between two network namespaces. It needs root and `ip`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use avro_ipc::Limits;
use tokio::time::sleep;

use crate::harness::gate::Gate;
use crate::harness::process::{child, role};
use crate::harness::{SECOND, noise};
use crate::support::assert_mentions;
use crate::support::lab::LabClient;
use crate::support::rig::{Rig, connector};

const SERVER: &str = "10.77.0.1";
const STALL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(4);

fn ip(arguments: &str) {
    let status = Command::new("ip").args(arguments.split(' ')).status().expect("`ip` is missing");
    assert!(status.success(), "ip {arguments}");
}

/// Two namespaces that are joined to each other and to nothing else.
struct Hosts([String; 2]);

impl Hosts {
    fn new() -> Self {
        let hosts =
            Self(["server", "client"].map(|side| format!("avro-{side}-{}", std::process::id())));
        let [server, client] = &hosts.0;
        hosts.0.iter().for_each(|host| ip(&format!("netns add {host}")));
        ip(&format!(
            "-n {server} link add wire address 02:00:00:00:00:01 type veth peer wire netns {client}"
        ));
        for (host, address) in [(server, SERVER), (client, "10.77.0.2")] {
            ip(&format!("-n {host} address add {address}/24 dev wire"));
            ip(&format!("-n {host} link set wire up"));
        }
        hosts
    }

    /// Runs the calling test on one of the hosts, in the given role.
    fn run(&self, host: usize, role: &str) -> Command {
        child(role, &format!(r#"exec ip netns exec {} "$0" "$@""#, self.0[host]))
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        for host in &self.0 {
            let _ = Command::new("ip").args(["netns", "delete", host]).status();
        }
    }
}

/// Serves until its input ends. The second server takes nothing for three times the limit.
async fn serve() {
    let _rig = Rig::start(&format!("netty://{SERVER}:7001")).await;
    let (gate, limits) = (Gate::default(), Limits { max_in_flight: 1, ..Limits::default() });
    let _behind = Rig::with(&format!("netty://{SERVER}:7002"), limits, |it| gate.guard(it)).await;
    println!("listening");
    sleep(3 * STALL_TIMEOUT).await;
    gate.open();
    tokio::task::spawn_blocking(|| std::io::stdin().lines().count()).await.unwrap();
}

async fn call() {
    let client = async |port| {
        let (url, limits) = (
            format!("netty://{SERVER}:{port}"),
            Limits { stall_timeout: STALL_TIMEOUT, ..Limits::default() },
        );
        LabClient::new(connector(&url).limits(limits).connect(&url).await.unwrap())
    };
    // Backpressure shuts the window for longer than the limit, and that is no dead path.
    let patient = client(7002).await;
    for _ in 0..120 {
        patient.note_blob(noise(500_000)).await.unwrap();
    }
    patient.close().await.unwrap();

    let lab = client(7001).await;
    lab.work(0, 0).await.unwrap();
    // Packets now go to a hardware address that nobody has.
    ip(&format!("neighbour replace {SERVER} lladdr 02:00:00:00:00:99 dev wire nud permanent"));
    let (start, mut last_ok) = (Instant::now(), Instant::now());
    while start.elapsed() < 3 * STALL_TIMEOUT && lab.note(1, 0).timeout(SECOND).await.is_ok() {
        last_ok = Instant::now();
        sleep(SECOND / 10).await;
    }
    assert!(last_ok - start <= STALL_TIMEOUT, "one-way calls succeeded for {:?}", last_ok - start);
    assert_mentions(&lab.close().await.unwrap_err(), &["did not confirm", "Limits::stall_timeout"]);
}

#[test]
#[ignore = "needs root, to make network namespaces"]
fn in_namespaces_a_dead_path_ends_the_connection_and_backpressure_does_not() {
    match role().as_deref() {
        Some("server") => return tokio::runtime::Runtime::new().unwrap().block_on(serve()),
        Some(_) => return tokio::runtime::Runtime::new().unwrap().block_on(call()),
        None => {}
    }
    let hosts = Hosts::new();
    let mut server =
        hosts.run(0, "server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut printed = BufReader::new(server.stdout.take().unwrap()).lines();
    assert!(printed.any(|line| line.unwrap().ends_with("listening")));
    let client = hosts.run(1, "client").output().unwrap();
    server.wait().unwrap();
    assert!(client.status.success(), "{}", String::from_utf8_lossy(&client.stderr));
    assert!(String::from_utf8_lossy(&client.stdout).contains("1 passed"));
}
