//! Calls through a failing network to a server that crashes, and a client that exits abruptly.

use avro_ipc::Limits;

use crate::harness::load::{audit, drive};
use crate::harness::process::{child, role};
use crate::harness::proxy::{CALL_TIMEOUT, Proxy};
use crate::harness::spot::{Spot, at};
use crate::harness::{URLS, sorted, stateful};
use crate::support::eventually;
use crate::support::lab::LabClient;
use crate::support::pki::TRUSTED;
use crate::support::rig::{Rig, connector, has_tls};

crate::on_every_tcp_transport!(no_call_hangs_runs_twice_or_gets_anothers_reply);

async fn no_call_hangs_runs_twice_or_gets_anothers_reply(url: &str) {
    const CALLS: i64 = 800;
    let spot = Spot::new(url);
    let mut rig = spot.serve().await;
    let mut journals = vec![rig.journal.clone()];
    let proxy = Proxy::start(spot.address(), url.len() as u64).await;
    let channel = connector(url).timeout(CALL_TIMEOUT).connect_lazy(at(url, proxy.address));
    let lab = LabClient::new(channel.unwrap());

    let disturb = async |id| match id {
        ..600 if id % 70 == 69 => proxy.inject(),
        250 | 450 => {
            rig.kill().await;
            rig = spot.serve().await;
            journals.push(rig.journal.clone());
        }
        _ => {}
    };
    let outcomes = drive(0..CALLS, 8, |id| lab.work(id, (id % 2) as i32), disturb).await;
    rig.stop().await.unwrap();
    let tally = audit(&outcomes, journals.iter().flat_map(|journal| journal.started()).collect());
    assert_eq!(proxy.struck(), Proxy::ROUND);
    assert!(tally.answered > 400 && tally.lost > 0 && tally.timed_out > 0, "{tally:?}");
}

/// The child is the client. It ends its process the moment that its last call returns.
async fn exiting_client_loses_no_one_way(url: &str, calls: i64) {
    if let Some(role) = role() {
        let (url, authority) = role.split_once('\n').unwrap();
        let mut connector = avro_ipc_transports::Connector::new();
        if has_tls(url) {
            connector =
                connector.tls(avro_ipc_transports::ClientTls::new().ca_pem(authority).unwrap());
        }
        let lab = LabClient::new(connector.connect(url).await.unwrap());
        // Calls that wait together for a connection may be sent in any order.
        lab.as_ref().ping().await.unwrap();
        for first in (0..calls).step_by(25) {
            let notes = (first..first + 25).map(|id| lab.note(id, 0));
            futures_util::future::try_join_all(notes).await.unwrap();
        }
        std::process::exit(42);
    }
    // The server falls behind, so that the client exits with calls still in the sockets.
    let rig = Rig::with_limits(url, Limits { max_in_flight: 16, ..Limits::default() }).await;
    let mut client = child(&format!("{}\n{}", rig.url, TRUSTED.pem()), "true");
    let output = tokio::task::spawn_blocking(move || client.output()).await.unwrap().unwrap();
    assert_eq!(output.status.code(), Some(42), "{output:?}");
    eventually(|| rig.journal.finished().len() >= calls as usize).await;
    let started = if stateful(url) { rig.journal.started() } else { sorted(rig.journal.started()) };
    assert!(started.into_iter().eq(0..calls), "calls were repeated or out of order");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_client_that_sends_100_000_one_ways_and_exits_loses_none() {
    exiting_client_loses_no_one_way(URLS[0], 100_000).await;
}

crate::on_every_transport!(a_client_that_sends_one_ways_and_exits_loses_none);

async fn a_client_that_sends_one_ways_and_exits_loses_none(url: &str) {
    exiting_client_loses_no_one_way(url, if stateful(url) { 5000 } else { 300 }).await;
}
