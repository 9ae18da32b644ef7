//! When a client connects, where to, for how long it tries, and when it gives a connection up.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc::layer::from_fn;
use avro_ipc::{ErrorKind, Limits};
use avro_ipc_transports::Connector;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use crate::harness::pipes::{Piped, named};
use crate::harness::spot::{Spot, at};
use crate::harness::{
    SECOND, assert_maybe_sent, assert_unsent, every, noise, settle, simulate, stateful,
};
use crate::support::lab::LabClient;
use crate::support::pki::TRUSTED;
use crate::support::rig::{connector, has_tls};
use crate::support::{assert_mentions, failure};

/// A name that only this resolver knows, and whose addresses a test changes.
#[derive(Clone, Default)]
pub(crate) struct Name {
    addresses: Arc<Mutex<Vec<SocketAddr>>>,
    lookups: Arc<AtomicUsize>,
}

impl Name {
    pub(crate) fn url(template: &str) -> String {
        at(template, "service.test:7")
    }

    pub(crate) fn point_to<'a>(&self, spots: impl IntoIterator<Item = &'a Spot>) {
        self.point_to_addresses(spots.into_iter().map(Spot::address));
    }

    pub(crate) fn point_to_addresses(&self, addresses: impl IntoIterator<Item = SocketAddr>) {
        *self.addresses.lock().unwrap() = addresses.into_iter().collect();
    }

    pub(crate) fn lookups(&self) -> usize {
        self.lookups.load(SeqCst)
    }

    pub(crate) fn connector(&self, url: &str) -> Connector {
        let name = self.clone();
        let connector = Connector::new().resolver(move |host, port| {
            if let Ok(literal) = host.parse() {
                return std::future::ready(Ok(vec![SocketAddr::new(literal, port)]));
            }
            assert_eq!((host.as_str(), port), ("service.test", 7));
            name.lookups.fetch_add(1, SeqCst);
            std::future::ready(Ok(name.addresses.lock().unwrap().clone()))
        });
        match has_tls(url) {
            true => connector.tls(TRUSTED.client().server_name("127.0.0.1")),
            false => connector,
        }
    }
}

crate::on_every_tcp_transport!(connects_lazily_and_resolves_the_name_for_each_connection);

async fn connects_lazily_and_resolves_the_name_for_each_connection(url: &str) {
    let (name, [first, second]) = (Name::default(), [url; 2].map(Spot::new));
    let lab = LabClient::new(name.connector(url).connect_lazy(Name::url(url)).unwrap());
    let (mut old, new) = (first.serve().await, second.serve().await);
    assert_eq!(name.lookups(), 0);
    let nowhere = failure(lab.work(0, 0).await);
    assert_unsent(&nowhere, ErrorKind::Connection);
    assert_mentions(&nowhere, &["service.test", "no address"]);

    name.point_to([&first]);
    lab.work(1, 0).await.unwrap();
    old.stop().await.unwrap();
    // The dead address is still listed first.
    name.point_to([&first, &second]);
    lab.look_up(2, 0).await.unwrap();
    assert_eq!((old.journal.started(), new.journal.started()), (vec![1], vec![2]));
}

/// A client whose first connection is dead, and whose later ones take `delay` to open, or are
/// refused if there is none. It also returns the number of those later attempts.
async fn reconnecting(url: &str, delay: Option<Duration>) -> (Piped, LabClient, Arc<AtomicUsize>) {
    let (mut first, second) =
        (Piped::start(url, Limits::default()), Piped::start(url, Limits::default()));
    let (moved, attempts) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let state = (first.network.clone(), second.network.clone(), moved.clone(), attempts.clone());
    let open = move || {
        let (first, second, moved, attempts) = state.clone();
        async move {
            if moved.load(SeqCst) == 0 {
                return Ok(first.open());
            }
            attempts.fetch_add(1, SeqCst);
            sleep(delay.ok_or(io::ErrorKind::ConnectionRefused)?).await;
            Ok(second.open())
        }
    };
    let lab = LabClient::new(connector(url).connect_with(named(url), open).await.unwrap());
    lab.work(0, 0).await.unwrap();
    first.stop().await.unwrap();
    settle().await;
    moved.store(1, SeqCst);
    (second, lab, attempts)
}

#[test]
fn one_deadline_covers_connecting_and_the_call() {
    simulate(every, async |url| {
        let (_server, lab, _) = reconnecting(url, Some(3 * SECOND)).await;
        let start = Instant::now();
        let error = failure(lab.work(1, 3000).timeout(5 * SECOND).await);
        assert_maybe_sent(&error, ErrorKind::Timeout);
        assert_eq!(start.elapsed().as_secs(), 5);
    });
}

#[test]
fn the_time_that_a_handler_sees_leaves_out_what_connecting_took() {
    simulate(every, async |url| {
        let (_server, lab, _) = reconnecting(url, Some(3 * SECOND)).await;
        let left = lab.whoami().timeout(5 * SECOND).await.unwrap().remaining_millis.unwrap();
        assert!((1900..=2000).contains(&left), "the handler was told that {left} ms are left");
    });
}

#[test]
fn a_deadline_that_passes_while_connecting_fails_only_that_call_and_as_unsent() {
    simulate(every, async |url| {
        let (server, lab, _) = reconnecting(url, Some(3 * SECOND)).await;
        let start = Instant::now();
        let hasty = async { (failure(lab.work(1, 0).timeout(SECOND).await), start.elapsed()) };
        let ((error, elapsed), patient) = tokio::join!(hasty, lab.work(2, 0));
        assert_unsent(&error, ErrorKind::Timeout);
        assert_eq!((elapsed.as_secs(), patient.unwrap()), (1, 2));
        assert_eq!(server.journal.started(), [2]);
    });
}

#[test]
fn callers_who_are_each_too_hasty_to_connect_still_get_a_connection() {
    simulate(every, async |url| {
        let (_server, lab, _) = reconnecting(url, Some(3 * SECOND)).await;
        for id in 0..4 {
            let _ = lab.work(id, 0).timeout(SECOND).await;
        }
        assert_eq!(lab.work(4, 0).timeout(SECOND).await.unwrap(), 4);
    });
}

#[test]
fn a_deadline_that_passes_during_the_handshake_fails_the_call_as_unsent() {
    simulate(stateful, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = LabClient::new(piped.channel(Limits::default()).await);
        piped.network.freeze();
        let start = Instant::now();
        assert_unsent(&failure(lab.note(1, 0).timeout(2 * SECOND).await), ErrorKind::Timeout);
        assert_eq!(start.elapsed().as_secs(), 2);
    });
}

#[test]
fn connecting_has_ten_seconds() {
    simulate(every, async |url| {
        let (_server, lab, _) = reconnecting(url, Some(Duration::from_millis(9900))).await;
        assert_eq!(lab.work(1, 0).await.unwrap(), 1);
        let (_server, lab, _) = reconnecting(url, Some(Duration::from_millis(10_100))).await;
        let error = failure(lab.work(1, 0).await);
        assert_unsent(&error, ErrorKind::Connection);
        assert_mentions(&error, &["10s", "Limits::connect_timeout"]);
    });
}

#[test]
fn a_busy_caller_does_not_hammer_a_server_that_is_down() {
    simulate(every, async |url| {
        let (_server, lab, attempts) = reconnecting(url, None).await;
        let start = Instant::now();
        while start.elapsed() < 60 * SECOND && attempts.load(SeqCst) < 1000 {
            assert_unsent(&failure(lab.work(1, 0).await), ErrorKind::Connection);
        }
        assert!((30..=70).contains(&attempts.load(SeqCst)), "{attempts:?} attempts in a minute");
    });
}

/// Freezes a client's connection, and has `suffer` make calls on it, each for a second at most.
/// Soon after `Limits::stall_timeout`, calls must go through another.
async fn replaces_a_frozen_connection(url: &str, suffer: impl AsyncFn(&LabClient)) {
    let piped = Piped::start(url, Limits::default());
    let lab = piped.client(Limits { max_in_flight: 8, ..Limits::default() }).await;
    piped.network.freeze();
    let start = Instant::now();
    while start.elapsed() < 50 * SECOND {
        tokio::join!(suffer(&lab), sleep(SECOND));
    }
    assert_eq!(lab.work(1, 0).timeout(SECOND).await.unwrap(), 1);
}

#[test]
fn replaces_a_frozen_connection_whose_calls_time_out() {
    let suffer = async |lab: &LabClient| drop(lab.work(0, 0).timeout(SECOND).await);
    simulate(every, async |url| replaces_a_frozen_connection(url, suffer).await);
}

#[test]
fn replaces_a_frozen_connection_whose_calls_are_dropped() {
    let suffer = async |lab: &LabClient| drop(timeout(SECOND, lab.work(0, 0)).await);
    simulate(every, async |url| replaces_a_frozen_connection(url, suffer).await);
}

#[test]
fn replaces_a_frozen_connection_whose_calls_pass_through_a_layer() {
    let suffer = async |lab: &LabClient| {
        let channel = lab.as_ref().channel().clone();
        let layered = LabClient::new(channel.layer(from_fn(|request, next| next.run(request))));
        drop(layered.work(0, 0).timeout(SECOND).await);
    };
    simulate(every, async |url| replaces_a_frozen_connection(url, suffer).await);
}

#[test]
fn replaces_a_frozen_connection_that_is_full() {
    let suffer = async |lab: &LabClient| {
        join_all([(); 2].map(|()| lab.blob(noise(30_000)).timeout(SECOND))).await;
    };
    simulate(every, async |url| replaces_a_frozen_connection(url, suffer).await);
}

#[test]
fn replaces_a_frozen_connection_that_is_full_of_one_ways() {
    let suffer = async |lab: &LabClient| drop(lab.note_blob(noise(40_000)).timeout(SECOND).await);
    simulate(every, async |url| replaces_a_frozen_connection(url, suffer).await);
}

#[test]
fn keeps_a_connection_after_refusing_to_send_a_request() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits { max_message_size: 10_000, ..Limits::default() }).await;
        let opened = piped.network.opened();
        assert_unsent(&failure(lab.blob(noise(10_000)).await), ErrorKind::TooLarge);
        assert_eq!((lab.work(1, 0).await.unwrap(), piped.network.opened()), (1, opened));
    });
}

#[test]
fn keeps_a_connection_whose_server_is_only_slow() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        let slow = tokio::spawn(lab.work(1, 100_000).timeout(200 * SECOND));
        settle().await;
        failure(lab.work(2, 90_000).timeout(40 * SECOND).await);
        assert_eq!(slow.await.unwrap().unwrap(), 1);
    });
}
