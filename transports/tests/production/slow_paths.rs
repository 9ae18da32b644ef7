//! Calls on a path that is slow but moving are neither cut off nor lost.

use std::time::Duration;

use avro_ipc::Limits;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, duplex, split};
use tokio::time::sleep;

use crate::harness::pipes::{Piped, named};
use crate::harness::slow_link::{self, carry};
use crate::harness::spot::at;
use crate::harness::{MIB, SECOND, multiplexed, noise, simulate};
use crate::support::bare::BarePeer;
use crate::support::lab::LabClient;
use crate::support::raw::request;
use crate::support::rig::{HTTP, NETTY, Rig, SOCKET, connector};
use crate::support::{eventually, failure};

crate::on_every_tcp_transport!(a_stopping_server_drains_while_bytes_move);

async fn a_stopping_server_drains_while_bytes_move(url: &str) {
    let mut rig = Rig::start(url).await;
    let link =
        slow_link::before(rig.address().to_owned(), 300_000, Duration::from_millis(50)).await;
    let client = async || {
        let lab = LabClient::new(connector(url).connect(at(url, link)).await.unwrap());
        lab.work(0, 0).await.unwrap();
        lab
    };
    let (down, up, one_way) = tokio::join!(client(), client(), client());
    let download = tokio::spawn(down.blob(noise(500_000)));
    sleep(Duration::from_millis(1800)).await;
    let upload = tokio::spawn(up.blob(noise(400_000)));
    let note = tokio::spawn(one_way.note_blob(noise(200_000)));
    let chatter = tokio::spawn(async move {
        for id in 1..6 {
            if let Err(error) = down.work(id, 0).await {
                assert!(
                    !failure(Err::<(), _>(error.clone())).may_have_been_sent() || id > 1,
                    "{error}"
                );
                return;
            }
            sleep(SECOND / 2).await;
        }
    });
    sleep(Duration::from_millis(300)).await;
    rig.stop().await.unwrap();
    assert!(download.await.unwrap().unwrap() == noise(500_000));
    assert!(upload.await.unwrap().unwrap() == noise(400_000));
    note.await.unwrap().unwrap();
    assert!(rig.journal.finished().contains(&200_000));
    chatter.await.unwrap();
}

/// Such a client is not sent a go-away, and goes on calling while its reply is still on the way.
#[tokio::test]
async fn a_stopping_server_drains_for_a_client_of_another_library() {
    for url in [NETTY, SOCKET] {
        let mut rig = Rig::start(url).await;
        let link =
            slow_link::before(rig.address().to_owned(), 300_000, Duration::from_millis(50)).await;
        let mut peer = BarePeer::connect(&at(url, link)).await.greet(&LabClient::protocol()).await;
        peer.send(&request("fill", |out| out.int(700_000))).await;
        sleep(SECOND / 5).await;
        let client = async move {
            sleep(Duration::from_millis(1500)).await;
            peer.send(&request("noteBlob", |out| out.bytes(b"late"))).await;
            peer.receive().await.map(|reply| reply.len())
        };
        let (stopped, received) = tokio::join!(rig.stop(), client);
        stopped.unwrap();
        assert!(received.is_some_and(|size| size > 700_000), "{url}");
        assert_eq!(rig.journal.finished(), [4], "{url}");
    }
}

#[test]
fn calls_that_share_a_slow_connection_all_finish_although_each_seldom_moves() {
    simulate(
        |url| multiplexed(url) && !url.contains("deflate"),
        async |url| {
            let piped = Piped::start(url, Limits::default());
            let network = piped.network.clone();
            let open = move || {
                let (near, far) = duplex(64 * 1024);
                let ((from_client, to_client), (from_server, to_server)) =
                    (split(far), split(network.open_directly()));
                tokio::spawn(carry(from_client, to_server, 100_000, Duration::ZERO));
                tokio::spawn(carry(from_server, to_client, 100_000, Duration::ZERO));
                std::future::ready(Ok(near))
            };
            let lab = LabClient::new(connector(url).connect_with(named(url), open).await.unwrap());
            lab.as_ref().ping().await.unwrap();
            let data = noise(65_000);
            for echoed in
                join_all((0..100).map(|_| lab.blob(data.clone()).timeout(200 * SECOND))).await
            {
                assert!(echoed.unwrap() == data);
            }
        },
    );
}

/// The kernel wakes a writer only when a third of its buffer is free, which takes this reader far
/// longer than the limit.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_slow_reader_is_served_and_one_that_stops_is_dropped() {
    let read_slowly = async |url| {
        let limits = Limits { stall_timeout: 2 * SECOND, max_connections: 1, ..Limits::default() };
        let rig = Rig::with_limits(url, limits).await;
        let mut peer = BarePeer::connect(&rig.url).await.greet(&LabClient::protocol()).await;
        peer.send(&request("fill", |out| out.int(60 * MIB as i32))).await;
        // Six times the least that is allowed.
        for _ in 0..50 {
            peer.stream.read_exact(&mut [0; 20_000]).await.unwrap();
            sleep(SECOND / 10).await;
        }
        peer.stream.read_exact(&mut vec![0; 8 * MIB]).await.expect("it was cut off");
        // There is room for this connection only once the first has been dropped.
        let other = tokio::spawn(rig.client().await.work(1, 0));
        eventually(|| other.is_finished()).await;
        assert_eq!(other.await.unwrap().unwrap(), 1);
    };
    tokio::join!(read_slowly(NETTY), read_slowly(HTTP));
}
