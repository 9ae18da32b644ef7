//! A call is sent again only if it never went out or is idempotent, and within a budget.

use std::future::ready;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc::{Channel, Error, ErrorKind, Limits, ReplyFuture, Request, Transceiver};
use avro_ipc_transports::{Connector, Retries};
use tokio::io::duplex;
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use crate::harness::gate::Gate;
use crate::harness::pipes::Piped;
use crate::harness::spot::Spot;
use crate::harness::{SECOND, assert_maybe_sent, assert_unsent, every, noise, simulate, sorted};
use crate::support::bare::BarePeer;
use crate::support::lab::{Journal, LabClient};
use crate::support::raw::{RawPeer, listen, response};
use crate::support::rig::{NETTY, Rig, connector};
use crate::support::{eventually, failure, soon};

crate::on_every_transport!(
    repeats_only_idempotent_calls_after_a_lost_connection,
    admits_that_a_repeated_call_may_have_run,
);

async fn repeats_only_idempotent_calls_after_a_lost_connection(url: &str) {
    let (spots, gate) = ([url; 2].map(Spot::new), Gate::default());
    let mut doomed =
        Rig::with(&spots[0].url, Limits::default(), |journal| gate.guard(journal)).await;
    let survivor = spots[1].serve().await;
    let (channel, endpoints) = connector(url).balance_changing([&doomed.url]).unwrap();
    let lab = LabClient::new(channel);
    let [plain, by_protocol, by_call] =
        [lab.work(1, 0), lab.look_up(2, 0), lab.work(3, 0).idempotent()].map(tokio::spawn);
    eventually(|| gate.arrived() == 3).await;

    endpoints.set([&doomed.url, &survivor.url]).unwrap();
    doomed.kill().await;
    assert_maybe_sent(&failure(plain.await.unwrap()), ErrorKind::Connection);
    assert_eq!((by_protocol.await.unwrap().unwrap(), by_call.await.unwrap().unwrap()), (2, 3));
    assert_eq!(sorted(survivor.journal.started()), [2, 3]);
}

#[test]
fn does_not_repeat_a_call_that_timed_out() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        lab.look_up(1, 0).await.unwrap();
        let error = failure(lab.look_up(2, 600).timeout(SECOND / 2).await);
        assert_maybe_sent(&error, ErrorKind::Timeout);
        lab.look_up(3, 0).await.unwrap();
        assert_eq!(piped.journal.started(), [1, 2, 3]);
    });
}

#[tokio::test(start_paused = true)]
async fn a_repeated_call_has_only_what_is_left_of_its_timeout() {
    // The first connection answers one call, and is lost twenty seconds into the next.
    let (first, far) = duplex(4096);
    tokio::spawn(async move {
        let mut server = BarePeer::server(far, NETTY).await.agree().await;
        server.receive().await;
        server.send(&response(|out| out.long(1))).await;
        sleep(20 * SECOND).await;
    });
    let next = Piped::start(NETTY, Limits::default());
    let (first, network) = (Mutex::new(Some(first)), next.network.clone());
    let open = move || ready(Ok(first.lock().unwrap().take().unwrap_or_else(|| network.open())));
    let lab = LabClient::new(Connector::new().connect_with(NETTY, open).await.unwrap());
    lab.look_up(1, 0).await.unwrap();
    let start = Instant::now();
    assert_maybe_sent(&failure(lab.look_up(2, 25_000).await), ErrorKind::Timeout);
    assert_eq!((start.elapsed().as_secs(), next.journal.started()), (30, vec![2]));
}

async fn admits_that_a_repeated_call_may_have_run(url: &str) {
    let spot = Spot::new(url);
    let mut rig = spot.serve().await;
    let call = tokio::spawn(rig.client().await.look_up(1, 60_000));
    eventually(|| rig.journal.started() == [1]).await;
    rig.kill().await;
    // The second attempt cannot connect, which must not hide the first.
    assert_maybe_sent(&failure(call.await.unwrap()), ErrorKind::Connection);
}

#[tokio::test]
async fn calls_that_never_went_out_move_to_the_next_connection() {
    let (listener, url) = listen().await;
    let limits = Limits { max_in_flight: 2, ..Limits::default() };
    let lab = LabClient::new(Connector::new().limits(limits).connect_lazy(url).unwrap());
    let half_written = tokio::spawn(lab.blob(noise(32 << 20)));
    let first = RawPeer::accept(&listener).await;
    first.0.peek(&mut [0]).await.unwrap();
    let [queued, waiting_for_room] = [lab.work(7, 0), lab.work(7, 0)].map(tokio::spawn);
    tokio::task::yield_now().await;
    drop(first);

    let mut second = RawPeer::accept(&listener).await;
    for _ in 0..2 {
        let (serial, _) = second.receive().await.unwrap();
        second.send(serial, &response(|out| out.long(7))).await;
    }
    assert_maybe_sent(&failure(half_written.await.unwrap()), ErrorKind::Connection);
    assert_eq!((queued.await.unwrap().unwrap(), waiting_for_room.await.unwrap().unwrap()), (7, 7));
}

#[tokio::test]
async fn retries_stop_when_the_budget_is_spent_and_successes_earn_them_back() {
    let (listener, url) = listen().await;
    let (received, healthy) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let (counter, answers) = (received.clone(), healthy.clone());
    tokio::spawn(async move {
        loop {
            let mut peer = RawPeer::accept(&listener).await;
            while let Some((serial, _)) = peer.receive().await {
                counter.fetch_add(1, SeqCst);
                if !answers.load(SeqCst) {
                    break;
                }
                peer.send(serial, &response(|out| out.long(0))).await;
            }
        }
    });
    // The budget starts with the calls of two connections: here, six retries.
    let limits = Limits { max_in_flight: 3, ..Limits::default() };
    let lab = LabClient::new(Connector::new().limits(limits).connect_lazy(url).unwrap());
    let attempts_of = async |calls: usize| {
        let mut attempts = Vec::new();
        for _ in 0..calls {
            let outcome = soon(lab.look_up(0, 0)).await;
            assert_eq!(outcome.is_ok(), healthy.load(SeqCst));
            attempts.push(received.swap(0, SeqCst));
        }
        attempts
    };
    assert_eq!(attempts_of(6).await, [3, 3, 3, 1, 1, 1]);
    healthy.store(true, SeqCst);
    assert_eq!(attempts_of(5).await, [1; 5]);
    healthy.store(false, SeqCst);
    assert_eq!(attempts_of(3).await, [2, 1, 1]);
}

/// Fails calls as a connection does that has been told to go away, each after `delay`.
struct Closing {
    left: AtomicUsize,
    delay: Duration,
}

impl Transceiver for Closing {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            if !self.delay.is_zero() {
                sleep(self.delay).await;
            }
            match self.left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) {
                Ok(_) => Err(Error::new(ErrorKind::Connection, "it is closing").unsent()),
                Err(_) => Channel::in_memory(Journal::default().server()).oneshot(request).await,
            }
        })
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_outlasts_any_number_of_closing_connections_without_spinning() {
    let call = async |closings: usize, delay| {
        let closing = Arc::new(Closing { left: closings.into(), delay });
        let connector = Connector::new().retries(Retries::none());
        let channel = connector.balance_transceivers([closing.clone() as Arc<dyn Transceiver>]);
        let result = LabClient::new(channel.unwrap()).work(1, 0).await;
        (result, closings - closing.left.load(SeqCst))
    };
    assert_eq!(call(100, SECOND / 1000).await.0.unwrap(), 1);
    for (delay, expected) in [(SECOND / 1000, 290..=310), (Duration::ZERO, 8..=8)] {
        let (result, tries) = call(usize::MAX, delay).await;
        assert_unsent(&failure(result), ErrorKind::Connection);
        assert!(expected.contains(&tries), "{tries}");
    }
}
