//! A server that stops gracefully loses nothing, and waits for nobody who has nothing to say.

use avro_ipc::{ErrorKind, Limits};
use futures_util::future::join_all;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};

use crate::harness::gate::Gate;
use crate::harness::load::{audit, drive};
use crate::harness::pipes::Piped;
use crate::harness::spot::Spot;
use crate::harness::{SECOND, assert_maybe_sent, every, settle, simulate, sorted, stateful};
use crate::support::bare::BarePeer;
use crate::support::lab::LabClient;
use crate::support::raw::{own_handshake, request};
use crate::support::rig::{Rig, has_tls};
use crate::support::{assert_mentions, eventually, failure};

crate::on_every_transport!(
    stops_listening_and_answers_the_calls_it_has,
    answers_whatever_it_runs_while_calls_keep_coming,
    runs_a_backlog_of_one_ways,
);

async fn stops_listening_and_answers_the_calls_it_has(url: &str) {
    let (spot, gate) = (Spot::new(url), Gate::default());
    let mut rig = Rig::with(&spot.url, Limits::default(), |journal| gate.guard(journal)).await;
    let (lab, connector) = (rig.client().await, rig.connector());
    let calls: Vec<_> = (0..20).map(|id| tokio::spawn(lab.work(id, 0))).collect();
    eventually(|| gate.arrived() == 20).await;

    let release = async {
        while connector.connect(&spot.url).await.is_ok() {
            tokio::task::yield_now().await;
        }
        gate.open();
    };
    tokio::join!(rig.stop(), release).0.unwrap();
    assert_eq!(rig.journal.finished().len(), 20);
    for (id, call) in (0..).zip(calls) {
        assert_eq!(call.await.unwrap().unwrap(), id);
    }
}

async fn answers_whatever_it_runs_while_calls_keep_coming(url: &str) {
    let spot = Spot::new(url);
    let mut rig = spot.serve().await;
    let (lab, journal) = (rig.client().await, rig.journal.clone());
    let caller = async |first: i64| {
        let mut outcomes = Vec::new();
        for id in (first..).step_by(16) {
            let outcome = lab.work(id, (id % 3) as i32).await.map_err(Into::into);
            let failed = outcome.is_err();
            outcomes.push((id, outcome));
            if failed {
                break;
            }
        }
        outcomes
    };
    let stop = async {
        eventually(|| journal.started().len() >= 100).await;
        rig.stop().await.unwrap();
    };
    let (outcomes, ()) = tokio::join!(join_all((0..16).map(caller)), stop);
    let tally = audit(&outcomes.concat(), journal.started());
    assert_eq!(tally.answered, journal.started().len(), "{tally:?}");
}

async fn runs_a_backlog_of_one_ways(url: &str) {
    let mut rig = Rig::with_limits(url, Limits { max_in_flight: 8, ..Limits::default() }).await;
    let lab = rig.client().await;
    let sent = drive(0..300, 32, |id| lab.note(id, 2), async |_| {}).await;
    sent.into_iter().for_each(|(_, outcome)| outcome.unwrap());
    rig.stop().await.unwrap();
    assert_eq!(sorted(rig.journal.finished()), Vec::from_iter(0..300));
}

#[test]
fn runs_every_one_way_that_its_sender_was_told_is_sent() {
    simulate(every, async |url| {
        let mut piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        let send = async {
            let mut sent = 0;
            while lab.note(sent, 7).await.is_ok() {
                sent += 1;
                sleep(SECOND / 200).await;
            }
            sent
        };
        let stop = async {
            settle().await;
            piped.stop().await.unwrap();
        };
        let (sent, ()) = tokio::join!(send, stop);
        assert!(sent > 5);
        assert_eq!(piped.journal.finished(), Vec::from_iter(0..sent));
    });
}

#[test]
fn runs_one_ways_that_wait_for_most_of_the_limit() {
    simulate(stateful, async |url| {
        let mut piped = Piped::start(url, Limits { max_in_flight: 4, ..Limits::default() });
        let lab = piped.client(Limits::default()).await;
        for id in 0..100 {
            lab.note(id, 1000).await.unwrap();
        }
        piped.stop().await.unwrap();
        assert_eq!(sorted(piped.journal.finished()), Vec::from_iter(0..100));
    });
}

#[test]
fn gives_calls_thirty_seconds_and_no_more() {
    simulate(every, async |url| {
        let mut piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits { call_timeout: 600 * SECOND, ..Limits::default() }).await;
        let within = tokio::spawn(lab.work(1, 29_900));
        let beyond = tokio::spawn(lab.work(2, 31_000));
        settle().await;

        let start = Instant::now();
        let error = piped.stop().await.unwrap_err();
        assert_eq!((error.kind(), start.elapsed().as_secs()), (ErrorKind::Timeout, 30));
        assert_mentions(&error, &["Limits::drain_timeout"]);
        assert_eq!(within.await.unwrap().unwrap(), 1);
        assert_maybe_sent(&failure(beyond.await.unwrap()), ErrorKind::Connection);
    });
}

#[test]
fn waits_for_a_handler_whose_caller_has_left() {
    simulate(every, async |url| {
        let mut piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        failure(lab.work(1, 20_000).timeout(SECOND).await);
        drop(lab);
        piped.stop().await.unwrap();
        assert_eq!(piped.journal.finished(), [1]);
    });
}

#[test]
fn does_not_wait_for_silent_peers_or_unfinished_handshakes() {
    simulate(every, async |url| {
        let mut piped = Piped::start(url, Limits::default());
        let frozen = piped.channel(Limits::default()).await;
        frozen.remote_protocol().await.unwrap();
        piped.network.freeze();
        let _idle = piped.client(Limits::default()).await;
        let _unused = piped.channel(Limits::default()).await;
        let _mute = piped.network.open();
        let beginning: &[u8] = match url {
            _ if url.contains("deflate") && !has_tls(url) || url.contains("encrypt") => b"\x78\x9c",
            _ if has_tls(url) => b"\x16\x03\x01\x02\x00\x01",
            _ if url.starts_with("http") => b"POST /rpc HTTP/1.1\r\nHo",
            _ => &[0; 3],
        };
        let mut halfway = piped.network.open();
        halfway.write_all(beginning).await.unwrap();
        settle().await;

        let start = Instant::now();
        piped.stop().await.unwrap();
        assert!(start.elapsed() < 3 * SECOND, "it took {:?}", start.elapsed());
    });
}

#[test]
fn waits_for_a_silent_client_that_may_have_one_ways_on_their_way() {
    simulate(stateful, async |url| {
        let mut piped = Piped::start(url, Limits::default());
        let _frozen = piped.client(Limits::default()).await;
        piped.network.freeze();

        let start = Instant::now();
        piped.stop().await.unwrap();
        assert_eq!(start.elapsed().as_secs(), 27);
    });
}

#[test]
fn serves_a_connection_that_was_made_and_not_yet_accepted() {
    simulate(
        |url| url.starts_with("http:"),
        async |url| {
            let mut piped = Piped::start(url, Limits::default());
            let mut peer = BarePeer::client(piped.network.open_directly(), url).await;
            let work = request("work", |out| out.raw(&[2, 0]));
            peer.send(&[own_handshake(&LabClient::protocol()), work].concat()).await;
            piped.stop().await.unwrap();
            assert!(peer.receive().await.is_some() && piped.journal.finished() == [1]);
        },
    );
}
