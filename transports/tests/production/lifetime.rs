//! Connections that a server ends because they are idle or old.

use avro_ipc::{ErrorKind, Limits, Responder};
use avro_ipc_transports::{Server, ServerBuilder};
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use crate::harness::pipes::Piped;
use crate::harness::{SECOND, every, multiplexed, simulate, sorted, stateful};
use crate::support::assert_mentions;
use crate::support::raw::{BOTH, RawPeer, own_handshake, request, response};
use crate::support::rig::{NETTY, builder};

fn start(url: &str, set: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Piped {
    Piped::built(url, set(builder(url)), |lab| lab.server().into())
}

#[test]
fn old_connections_are_replaced_without_failing_or_repeating_a_call() {
    simulate(every, async |url| {
        let server = start(url, |settings| settings.max_connection_age(SECOND));
        let lab = server.client(Limits::default()).await;
        // It outlasts every time limit of a shutdown, unless later replies would wait for it.
        let millis = if url.starts_with("avro") || url.starts_with("socket") { 1 } else { 100_000 };
        let long = tokio::spawn(lab.work(-1, millis).timeout(200 * SECOND));
        let caller = async |first: i64| {
            for id in first..first + 100 {
                assert_eq!(lab.work(id, 97).await.unwrap(), id);
            }
        };
        join_all([0, 100, 200].map(caller)).await;
        let opened = server.network.opened();
        assert!((9..=if multiplexed(url) { 13 } else { 40 }).contains(&opened), "{opened}");
        assert_eq!(long.await.unwrap().unwrap(), -1);
        assert_eq!(sorted(server.journal.finished()), Vec::from_iter(-1..300));
    });
}

#[test]
fn one_way_calls_keep_their_order_from_one_connection_to_the_next() {
    simulate(stateful, async |url| {
        let settings = builder(url).max_connection_age(SECOND);
        let server = Piped::built(url, settings, |lab| Responder::from(lab.server()).sequential());
        let lab = server.client(Limits::default()).await;
        // They are sent faster than they run, so each connection has a backlog when it is replaced.
        for id in 0..300 {
            lab.note(id, 20).await.unwrap();
            sleep(SECOND / 100).await;
        }
        lab.close().await.unwrap();
        assert_eq!(server.journal.started(), Vec::from_iter(0..300));
        assert!(server.network.opened() >= 3);
    });
}

#[test]
fn a_long_call_on_the_old_connection_does_not_hold_up_one_way_calls() {
    simulate(
        |url| url == NETTY,
        async |url| {
            let server = start(url, |settings| settings.max_connection_age(SECOND));
            let (lab, start) = (server.client(Limits::default()).await, Instant::now());
            let long = tokio::spawn(lab.work(-1, 20_000));
            for id in 0..30 {
                lab.note(id, 0).await.unwrap();
                sleep(SECOND / 10).await;
            }
            assert!(start.elapsed() < 4 * SECOND);
            assert_eq!(long.await.unwrap().unwrap(), -1);
        },
    );
}

#[test]
fn an_idle_connection_is_closed_and_a_busy_one_is_not() {
    simulate(multiplexed, async |url| {
        let server = start(url, |settings| settings.idle_timeout(3 * SECOND));
        let lab = server.client(Limits::default()).await;
        let opened = server.network.opened();
        lab.work(1, 10_000).await.unwrap();
        for id in 2..5 {
            sleep(3 * SECOND - SECOND / 10).await;
            lab.work(id, 0).await.unwrap();
        }
        assert_eq!(server.network.opened(), opened);
        // Each of these calls meets the end of its connection, a little earlier or later.
        for id in 5..15 {
            sleep(3 * SECOND + SECOND / 1000 * (id as u32 - 5)).await;
            lab.work(id, 0).await.unwrap();
        }
        assert!(server.network.opened() >= opened + 8);
        assert_eq!(server.journal.finished(), Vec::from_iter(1..15));
    });
}

#[tokio::test]
async fn a_time_of_zero_is_refused() {
    let error =
        Server::builder().idle_timeout(std::time::Duration::ZERO).bind(NETTY).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_mentions(&error, &["idle_timeout"]);
}

#[test]
fn a_client_of_another_library_is_closed_only_in_a_pause_and_loses_no_one_way_call() {
    simulate(
        |url| url == NETTY,
        async |url| {
            let server = start(url, |settings| settings.max_connection_age(SECOND));
            let protocol = Responder::from(server.journal.server()).protocol().clone();
            let call =
                |name, id| request(name, |out| [id, 0].into_iter().for_each(|it| out.long(it)));
            let mut peer = RawPeer(server.network.open_directly());
            peer.send(0, &[own_handshake(&protocol), request("", |_| {})].concat()).await;
            assert_eq!(peer.receive().await, Some((0, BOTH.to_vec())));
            // Nor is it told that the server is not ready, since it expects no word.
            server.health.set_ready(false);
            peer.send(1, &request("", |_| {})).await;
            assert_eq!(peer.receive().await, Some((1, Vec::new())));
            for id in 2..20 {
                sleep(SECOND / 2).await;
                peer.send(id as u32, &call("work", id)).await;
                assert_eq!(peer.receive().await, Some((id as u32, response(|out| out.long(id)))));
            }
            assert_eq!(peer.receive().await, None);
            peer.send(0, &call("note", 20)).await;
            sleep(SECOND).await;
            assert_eq!(server.journal.finished(), Vec::from_iter(2..=20));
        },
    );
}

#[test]
fn an_idle_http1_connection_outlasts_the_pool_of_our_own_client() {
    simulate(
        |url| !multiplexed(url),
        async |url| {
            let server = start(url, |settings| settings.idle_timeout(SECOND));
            let (mut stream, start) = (server.network.open_directly(), Instant::now());
            stream.write_all(b"GET / HTTP/1.1\r\nhost: here\r\n\r\n").await.unwrap();
            stream.read_to_end(&mut Vec::new()).await.unwrap();
            assert_eq!(start.elapsed().as_secs(), 5);
        },
    );
}
