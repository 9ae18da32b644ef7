//! The guarantees of a channel that is made from a service or a transceiver.

use crate::direct::Own;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{NETTY, Rig};
use crate::support::{eventually, soon};
use avro_ipc::layer::from_fn;
use avro_ipc::server::Acceptor;
use avro_ipc::{
    Channel, Error, ErrorKind, Limits, ReplyFuture, Request, Responder, SystemError, Transceiver,
};
use avro_ipc_transports::Connector;
use tokio::time::sleep;

#[tokio::test]
async fn closing_a_channel_from_a_channel_closes_it() {
    let refusing = Limits { max_message_size: 4096, ..Limits::default() };
    let rig = Rig::with_limits(NETTY, refusing).await;
    let mut reported = Vec::new();
    for wrap in [false, true] {
        let inner = rig.connector().connect(&rig.url).await.unwrap();
        let lab = LabClient::new(if wrap { Channel::from_service(inner) } else { inner });
        lab.echo("a").await.unwrap();
        lab.note_blob(crate::support::noise(8192)).await.unwrap();
        reported.push(lab.close().await.is_err());
    }
    assert_eq!(reported, [true, true], "[plain, from_service]");
}

#[tokio::test(start_paused = true)]
async fn close_lets_the_calls_in_flight_finish_first() {
    let mut finished = Vec::new();
    for kind in 0..3 {
        let journal = Journal::default();
        let lab = LabClient::new(match kind {
            0 => Channel::from_service(Responder::from(journal.server())),
            1 => Channel::in_memory(journal.server()),
            _ => Connector::new().balance_transceivers([Own::lab(&journal)]).unwrap(),
        });
        let caller = lab.clone();
        tokio::spawn(async move { caller.work(1, 1000).await });
        eventually(|| !journal.started().is_empty()).await;
        lab.close().await.unwrap();
        finished.push(journal.finished().len());
    }
    assert_eq!(finished, [1, 1, 1], "[from_service, in_memory, balance_transceivers]");
}

#[tokio::test]
async fn a_closed_channel_over_the_documented_transport_takes_no_calls() {
    let lab = LabClient::new(Channel::new(Own::lab(&Journal::default()), Limits::default()));
    lab.close().await.unwrap();
    let result = lab.work(1, 0).await;
    assert!(result.is_err(), "{result:?}");
}

#[tokio::test]
async fn a_channel_from_a_channel_pings_the_server() {
    let mut rig = Rig::start(NETTY).await;
    let channel = Channel::from_service(rig.connector().connect(&rig.url).await.unwrap());
    let discovered = channel.remote_protocol().await.map(|it| it.full_name().to_string());
    rig.kill().await;
    let ping = LabClient::new(channel).as_ref().ping().await.map(drop);
    assert!(discovered.is_ok() && ping.is_err(), "{discovered:?}; ping of a dead server: {ping:?}");
}

#[tokio::test(start_paused = true)]
async fn a_channel_from_a_channel_keeps_its_timeout() {
    let inner = Channel::in_memory(Journal::default().server()).timeout(Duration::from_secs(1));
    let result = LabClient::new(Channel::from_service(inner)).work(1, 20_000).await;
    assert!(result.is_err(), "{result:?}");
}

#[tokio::test(start_paused = true)]
async fn a_responder_as_a_channel_keeps_the_handlers_guarantees() {
    let journal = Journal::default();
    let lab = LabClient::new(Channel::from_service(Responder::from(journal.server())));
    lab.work(1, 2000).timeout(Duration::from_secs(1)).await.unwrap_err();
    sleep(Duration::from_secs(5)).await;
    let panicked = tokio::spawn(async move { lab.echo("panic").await }).await.is_err();
    assert_eq!((journal.finished(), panicked), (vec![1], false));
}
struct Failing(Error, AtomicUsize);

impl Transceiver for Failing {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        self.1.fetch_add(usize::from(!request.is_ping()), SeqCst);
        Box::pin(std::future::ready(Err(self.0.clone())))
    }
}

#[tokio::test]
async fn any_unsent_error_moves_the_call_on() {
    let mut failed = Vec::new();
    for kind in [ErrorKind::Connection, ErrorKind::Other, ErrorKind::Timeout, ErrorKind::Malformed]
    {
        let bad = Arc::new(Failing(Error::new(kind, "queue full").unsent(), 0.into()));
        let all = [bad as Arc<dyn Transceiver>, Own::lab(&Journal::default())];
        let lab = LabClient::new(Connector::new().balance_transceivers(all).unwrap());
        let mut count = 0;
        for id in 0..10 {
            count += usize::from(lab.work(id, 0).await.is_err());
        }
        failed.push(count);
    }
    assert_eq!(failed, [0; 4], "failures of 10 for [Connection, Other, Timeout, Malformed]");
}

#[tokio::test]
async fn only_idempotent_calls_are_repeated_over_one_transceiver() {
    let bad = Arc::new(Failing(Error::new(ErrorKind::Connection, "lost"), 0.into()));
    let lab = LabClient::new(
        Connector::new().balance_transceivers([bad.clone() as Arc<dyn Transceiver>]).unwrap(),
    );
    lab.work(1, 0).await.unwrap_err();
    assert_eq!(bad.1.load(SeqCst), 1);
    lab.look_up(1, 0).await.unwrap_err();
    assert_eq!(bad.1.load(SeqCst), 4);
}

#[tokio::test]
async fn a_retried_call_is_changed_once() {
    let journal = Journal::default();
    let bad = Arc::new(Failing(Error::new(ErrorKind::Connection, "lost"), 0.into()));
    let channel =
        Connector::new().balance_transceivers([bad as Arc<dyn Transceiver>, Own::lab(&journal)]);
    let lab = LabClient::new(channel.unwrap().layer(from_fn(async |mut request, next| {
        let id: i64 = request.parameter("id").await?;
        request.set_parameter("id", &(id + 100)).await?;
        next.run(request).await
    })));
    for id in 0..4 {
        assert_eq!(lab.look_up(id, 0).await.unwrap(), id + 100);
    }
}

#[tokio::test]
async fn a_transport_without_a_handshake_pings_and_reports_failed_one_ways() {
    let refuse = from_fn(async |_, _| Err(SystemError::new("no").into()));
    let own = Own::serving(Journal::default().server().layer(refuse), Limits::default(), false);
    let lab = LabClient::new(Channel::new(own, Limits::default()));
    lab.as_ref().ping().await.unwrap();
    lab.note(1, 0).await.unwrap_err();
}

#[tokio::test]
async fn a_transport_of_ones_own_keeps_to_the_servers_message_limit() {
    let (journal, small) =
        (Journal::default(), Limits { max_message_size: 1024, ..Limits::default() });
    let server =
        Acceptor::new(journal.server().into(), small).accept_stateless().without_handshake();
    let own = Arc::new(Own { server, handshake: None, limits: Limits::default() });
    let lab = LabClient::new(Channel::new(own, Limits::default()));
    let result = lab.note_blob(crate::support::noise(1 << 20)).await;
    assert!(journal.started().is_empty(), "{result:?}, ran {:?}", journal.started());
}

#[tokio::test(start_paused = true)]
async fn an_acceptor_with_impossible_limits_does_not_hang() {
    let limits = Limits { max_in_flight: 0, ..Limits::default() };
    let own = Own::serving(Journal::default().server().into(), limits, true);
    let lab = LabClient::new(Channel::new(own, Limits::default()));
    assert_eq!(soon(lab.work(1, 0).into_future()).await.unwrap(), 1);
}
