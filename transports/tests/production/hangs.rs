//! A server notices who has left, and peers that hang or say nothing keep nobody else out.

use std::sync::{Arc, Mutex};

use avro_ipc::layer::from_fn;
use avro_ipc::{Channel, Limits, Responder};
use futures_util::future::join_all;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::harness::pipes::Piped;
use crate::harness::process::tasks;
use crate::harness::{SECOND, every, multiplexed, noise, settle, simulate, stateful};
use crate::support::bare::BarePeer;
use crate::support::lab::{Journal, LabClient};
use crate::support::raw::request;
use crate::support::rig::{NETTY, Rig, SASL, SOCKET};
use crate::support::{eventually, failure};

#[test]
fn long_polls_are_cancelled_when_their_client_leaves_with_more_calls_waiting() {
    simulate(multiplexed, async |url| {
        for waiting_are_one_way in [false, stateful(url)] {
            let piped = Piped::start(url, Limits::default());
            settle().await;
            let baseline = tasks();
            let lab = piped.client(Limits { max_in_flight: 2000, ..Limits::default() }).await;
            let polls = join_all((0..1024).map(|id| lab.linger(id).timeout(2 * SECOND)));
            let more = async {
                sleep(SECOND).await;
                for id in 1024..1030 {
                    match waiting_are_one_way {
                        true => lab.note(id, 0).await.unwrap(),
                        false => drop(failure(lab.linger(id).timeout(SECOND / 10).await)),
                    }
                }
            };
            tokio::join!(polls, more);
            drop(lab);
            sleep(5 * SECOND).await;
            assert!(
                piped.journal.finished().len() >= 1024,
                "{} ended",
                piped.journal.finished().len()
            );
            assert_eq!(tasks(), baseline);
        }
    });
}

/// More is waiting than the server reads ahead, so only the kernel knows of the close.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_paused_connection_notices_a_close_behind_bytes_that_it_has_not_read() {
    for url in [NETTY, SOCKET, SASL] {
        let rig = Rig::with_limits(url, Limits { max_in_flight: 4, ..Limits::default() }).await;
        let mut peer = BarePeer::connect(&rig.url).await.greet(&LabClient::protocol()).await;
        for id in 0..4 {
            peer.send(&request("linger", |out| out.long(id))).await;
        }
        peer.send(&request("noteBlob", |out| out.bytes(&noise(300_000)))).await;
        sleep(SECOND / 5).await;
        peer.send(&request("noteBlob", |out| out.bytes(&noise(10_000)))).await;
        drop(peer);
        eventually(|| rig.journal.finished().len() == 6).await;
    }
}

/// The end of the stream cannot even reach the server, so the client has to reset the connection.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_paused_connection_notices_a_client_that_leaves_with_a_full_send_buffer() {
    let rig = Rig::with_limits(NETTY, Limits { max_in_flight: 4, ..Limits::default() }).await;
    let lab = rig.client().await;
    let polls = [0, 1, 2, 3].map(|id| tokio::spawn(lab.linger(id).timeout(SECOND)));
    eventually(|| rig.journal.started().len() == 4).await;
    join_all((0..20).map(|_| lab.blob(vec![0; 1 << 20].into()).timeout(SECOND))).await;
    join_all(polls).await;
    drop(lab);
    eventually(|| rig.journal.finished().len() == 4).await;
}

type Tokens = Arc<Mutex<Vec<CancellationToken>>>;

fn keeping_tokens(tokens: &Tokens) -> Responder {
    let tokens = tokens.clone();
    Journal::default().server().layer(from_fn(move |request, next| {
        tokens.lock().unwrap().push(request.context().cancellation());
        next.run(request)
    }))
}

async fn is_cancelled_by_leaving_and_not_by_an_answer(lab: LabClient, tokens: &Tokens) {
    lab.work(1, 0).await.unwrap();
    lab.work(2, 10).await.unwrap();
    sleep(SECOND).await;
    let cancelled =
        || tokens.lock().unwrap().iter().map(|it| it.is_cancelled()).collect::<Vec<_>>();
    assert_eq!(cancelled(), [false; 2]);
    drop(lab);
    sleep(SECOND).await;
    assert_eq!(cancelled(), [true; 2]);
}

#[test]
fn cancellation_means_the_same_on_every_transport() {
    simulate(every, async |url| {
        let tokens = Tokens::default();
        let piped = Piped::with(url, Limits::default(), |_| keeping_tokens(&tokens));
        is_cancelled_by_leaving_and_not_by_an_answer(
            piped.client(Limits::default()).await,
            &tokens,
        )
        .await;
    });
}

#[tokio::test(start_paused = true)]
async fn cancellation_means_the_same_in_memory() {
    let tokens = Tokens::default();
    let lab = LabClient::new(Channel::in_memory(keeping_tokens(&tokens)));
    is_cancelled_by_leaving_and_not_by_an_answer(lab, &tokens).await;
}

#[test]
fn callers_who_gave_up_on_a_stuck_handler_keep_no_other_message_from_being_served() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits { max_connections: 8, ..Limits::default() });
        for id in 0..30 {
            let lab = piped.client(Limits::default()).await;
            failure(lab.work(id, i32::MAX).timeout(SECOND).await);
            drop(lab);
            sleep(40 * SECOND).await;
        }
        assert!(piped.journal.started().len() <= 9, "{} are stuck", piped.journal.started().len());
        assert_eq!(piped.client(Limits::default()).await.echo("served").await.unwrap(), "served");
    });
}

#[test]
fn a_peer_that_says_nothing_has_ten_seconds_and_an_idle_client_has_for_ever() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let (idle, unused) =
            (piped.client(Limits::default()).await, piped.channel(Limits::default()).await);
        let (start, mut mute) = (Instant::now(), piped.network.open());
        mute.read_to_end(&mut Vec::new()).await.unwrap();
        assert_eq!(start.elapsed().as_secs(), 10);

        sleep(3600 * SECOND).await;
        let opened = piped.network.opened();
        idle.note(1, 0).await.unwrap();
        assert!(
            !stateful(url) || piped.network.opened() == opened,
            "the idle connection was closed"
        );
        // A client that connected long before its first call connects again.
        assert_eq!(LabClient::new(unused).work(2, 0).await.unwrap(), 2);
    });
}
