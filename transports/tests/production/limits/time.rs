//! The default time limits, on a simulated clock.

use std::time::Duration;

use avro_ipc::{CallError, Channel, ErrorKind, Limits};
use tokio::io::{AsyncRead, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep};

use crate::harness::pipes::{Piped, named};
use crate::harness::{SECOND, assert_maybe_sent, assert_unsent, every, multiplexed, simulate};
use crate::support::bare::{BarePeer, Framing, SASL_START, is_bare};
use crate::support::lab::{Journal, LabClient};
use crate::support::raw::{own_handshake, request, response};
use crate::support::rig::{SASL, connector, has_tls};
use crate::support::{assert_mentions, failure};

/// The seconds until the other side closes, and what it sent.
async fn until_closed(mut stream: impl AsyncRead + Unpin) -> (u64, Vec<u8>) {
    let (start, mut received) = (Instant::now(), Vec::new());
    tokio::io::copy(&mut stream, &mut received).await.unwrap();
    (start.elapsed().as_secs(), received)
}

/// Writes `bytes` in pieces of `step` with a `pause` behind each, and then stays connected.
fn trickle(stream: DuplexStream, bytes: Vec<u8>, step: usize, pause: Duration) -> impl AsyncRead {
    let (reader, mut writer) = split(stream);
    tokio::spawn(async move {
        for piece in bytes.chunks(step) {
            writer.write_all(piece).await?;
            sleep(pause).await;
        }
        std::future::pending::<std::io::Result<()>>().await
    });
    reader
}

/// All that a new client of a bare `url` sends to call `noteBlob`.
fn note_of(size: usize, url: &str) -> Vec<u8> {
    let note = request("noteBlob", |out| out.bytes(&vec![0; size]));
    let message = [own_handshake(&LabClient::protocol()), note].concat();
    let opening = if url == SASL { SASL_START } else { &[] };
    [opening, &Framing::of_client(url).frame(1, &message)].concat()
}

#[test]
fn a_call_has_thirty_seconds() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        assert_eq!(lab.work(1, 29_900).await.unwrap(), 1);
        assert_maybe_sent(&failure(lab.work(2, 30_100).await), ErrorKind::Timeout);
    });
}

#[test]
fn a_call_whose_deadline_has_passed_is_never_sent_and_costs_no_connection() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        let opened = piped.network.opened();
        assert_unsent(&failure(lab.work(1, 0).timeout(Duration::ZERO).await), ErrorKind::Timeout);
        lab.work(2, 0).await.unwrap();
        assert_eq!((piped.journal.started(), piped.network.opened()), (vec![2], opened));
    });
}

#[tokio::test]
async fn a_call_whose_deadline_has_passed_does_not_run_in_memory_either() {
    let journal = Journal::default();
    let lab = LabClient::new(Channel::in_memory(journal.server()));
    assert_unsent(&failure(lab.work(1, 0).deadline(Instant::now()).await), ErrorKind::Timeout);
    assert_eq!(journal.started(), [0; 0]);
}

#[test]
fn a_tls_or_sasl_handshake_has_ten_seconds_on_either_side() {
    simulate(
        |url| has_tls(url) || url.starts_with("avro"),
        async |url| {
            let piped = Piped::start(url, Limits::default());
            let (mute, other) = (piped.network.open(), piped.client(Limits::default()).await);
            assert_eq!(other.work(1, 0).await.unwrap(), 1);
            assert!((10..=11).contains(&until_closed(mute).await.0));

            let (network, start) = (piped.network.clone(), Instant::now());
            let frozen = move || {
                let stream = network.open();
                network.freeze();
                std::future::ready(Ok(stream))
            };
            let (error, start) = match connector(url).connect_with(named(url), frozen).await {
                // A SASL server may keep its answer for the first reply.
                Ok(channel) if url == SASL => {
                    let start = Instant::now();
                    (failure(LabClient::new(channel).work(2, 0).await), start)
                }
                connected => (connected.unwrap_err(), start),
            };
            assert_unsent(&error, ErrorKind::Connection);
            assert_mentions(&error, &["Limits::handshake_timeout"]);
            assert_eq!(start.elapsed().as_secs(), 10);
        },
    );
}

#[test]
fn a_server_waits_for_a_slow_message_that_keeps_moving() {
    simulate(is_bare, async |url| {
        let piped = Piped::start(url, Limits::default());
        let pause = Duration::from_millis(29_900);
        let _large = trickle(piped.network.open(), note_of(300_000, url), 70_000, pause);
        let _small = trickle(piped.network.open(), note_of(1000, url), 800, pause);
        sleep(150 * SECOND).await;
        assert_eq!(piped.journal.finished(), [1000, 300_000]);
    });
}

#[test]
fn a_server_drops_a_message_that_trickles_or_stops_after_thirty_seconds() {
    simulate(is_bare, async |url| {
        let piped = Piped::start(url, Limits::default());
        let (other, note) = (piped.client(Limits::default()).await, note_of(50_000, url));
        for (step, pause) in [(100, SECOND), (1000, Duration::from_millis(30_100))] {
            let slow = trickle(piped.network.open(), note.clone(), step, pause);
            let ((seconds, _), beside) = tokio::join!(until_closed(slow), other.work(1, 5000));
            assert!((30..=31).contains(&seconds), "it was closed after {seconds} s");
            assert_eq!(beside.unwrap(), 1);
        }
        assert_eq!(piped.journal.started(), [1, 1]);
    });
}

#[test]
fn a_server_drops_an_http_head_that_trickles_but_keeps_an_idle_connection() {
    simulate(
        |url| !multiplexed(url),
        async |url| {
            let piped = Piped::start(url, Limits::default());
            let _idle = trickle(
                piped.network.open(),
                note_of(1, url).repeat(2),
                note_of(1, url).len(),
                600 * SECOND,
            );
            let head = [&b"POST /rpc HTTP/1.1\r\nPadding: "[..], &[b'x'; 1000]].concat();
            let (seconds, _) = until_closed(trickle(piped.network.open(), head, 1, SECOND)).await;
            assert!((30..=31).contains(&seconds), "it was closed after {seconds} s");
            sleep(600 * SECOND).await;
            assert_eq!(piped.journal.finished(), [1, 1]);
        },
    );
}

/// The size of a reply that comes in pieces of `step`, and the seconds for which it was awaited.
async fn receive_slowly(
    url: &str,
    step: usize,
    pause: Duration,
) -> (Result<usize, CallError>, u64) {
    let (opened, mut streams) = unbounded_channel();
    let open = move || {
        let (near, far) = duplex(1 << 20);
        opened.send(far).unwrap();
        std::future::ready(Ok(near))
    };
    let call = async {
        let lab = LabClient::new(connector(url).connect_with(url, open).await.unwrap());
        let start = Instant::now();
        let outcome = lab.fill(200_000).timeout(3600 * SECOND).await;
        (outcome.map(|data| data.len()), start.elapsed().as_secs())
    };
    let serve = async {
        loop {
            let stream = streams.recv().await.unwrap();
            let mut server = BarePeer::server(stream, url).await.agree().await;
            if server.receive().await.is_some() {
                let reply = server.frame(&response(|out| out.bytes(&vec![0; 200_000])));
                return trickle(server.stream.into_inner(), reply, step, pause);
            }
        }
    };
    tokio::join!(call, serve).0
}

#[test]
fn a_client_waits_for_a_reply_that_keeps_moving_and_drops_one_that_trickles() {
    simulate(is_bare, async |url| {
        let (outcome, _) = receive_slowly(url, 70_000, Duration::from_millis(29_900)).await;
        assert_eq!(outcome.unwrap(), 200_000);
        let (outcome, seconds) = receive_slowly(url, 100, SECOND).await;
        assert_mentions(&failure(outcome), &["stalled", "Limits::stall_timeout"]);
        assert_eq!(seconds, 30);
    });
}
