//! A client that is used from a runtime that does not always run, or from several.

use std::time::Instant;

use avro_ipc::{Channel, ErrorKind, Limits};
use futures_util::FutureExt;
use tokio::runtime::{Builder, Runtime};

use crate::harness::spot::Spot;
use crate::harness::{SECOND, URLS};
use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{Rig, connector};
use crate::support::{PATIENCE, eventually, failure, soon};

fn on_this_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn a_server_that_restarted_between_two_block_ons_gets_a_new_connection() {
    let servers = Runtime::new().unwrap();
    for url in URLS {
        let (spot, client) = (Spot::new(url), on_this_thread());
        let lab = LabClient::new(connector(url).connect_lazy(&spot.url).unwrap());
        for id in 0..4 {
            let mut rig = servers.block_on(spot.serve());
            match id % 2 {
                0 => assert_eq!(client.block_on(lab.work(id, 0)).unwrap(), id, "{url}"),
                _ => client.block_on(lab.note(id, 0)).unwrap(),
            }
            servers.block_on(async {
                eventually(|| rig.journal.finished() == [id]).await;
                rig.kill().await;
                // The server's tasks close their sockets as they are dropped.
                tokio::time::sleep(SECOND / 10).await;
            });
        }
    }
}

#[test]
fn a_call_ends_by_its_deadline_while_the_runtime_that_connected_stands_still() {
    let servers = Runtime::new().unwrap();
    for url in URLS {
        let rig = servers.block_on(Rig::with_limits(url, Limits::default()));
        let (first, second) = (on_this_thread(), on_this_thread());
        let lab = first.block_on(rig.client());
        first.block_on(lab.work(1, 0)).unwrap();
        let start = Instant::now();
        let error = failure(second.block_on(soon(lab.work(2, 5000).timeout(SECOND / 5))));
        assert_eq!(error.kind(), ErrorKind::Timeout, "{url}");
        assert!(start.elapsed() < PATIENCE, "{url}: it ended only because it was polled again");
    }
}

#[test]
fn a_call_that_moves_to_another_runtime_keeps_its_deadline() {
    let servers = Runtime::new().unwrap();
    for url in URLS.into_iter().filter(|url| crate::harness::stateful(url)) {
        let rig = servers.block_on(Rig::with_limits(url, Limits::default()));
        let (first, second) = (on_this_thread(), on_this_thread());
        let lab = first.block_on(rig.client());
        first.block_on(lab.work(1, 0)).unwrap();
        let (start, mut call) = (Instant::now(), lab.work(2, 5000).timeout(SECOND / 5));
        assert!(first.block_on(async { (&mut call).now_or_never() }).is_none());
        assert_eq!(failure(second.block_on(soon(call))).kind(), ErrorKind::Timeout, "{url}");
        assert!(start.elapsed() < PATIENCE, "{url}: it ended only because it was polled again");
    }
}

#[test]
fn a_channel_outlives_the_runtime_that_connected_it() {
    let servers = Runtime::new().unwrap();
    for url in URLS {
        let rig = servers.block_on(Rig::with_limits(url, Limits::default()));
        let lab = on_this_thread().block_on(rig.client());
        for id in 0..3 {
            assert_eq!(on_this_thread().block_on(soon(lab.work(id, 0))).unwrap(), id, "{url}");
        }
    }
}

#[test]
fn a_channel_in_memory_works_from_one_runtime_after_another() {
    let lab = LabClient::new(Channel::in_memory(Journal::default().server()));
    let runtimes = [(); 6].map(|()| on_this_thread());
    for (id, runtime) in (0..).zip(&runtimes) {
        assert_eq!(runtime.block_on(lab.burn(id, 3000).timeout(5 * SECOND)).unwrap(), id);
    }
}
