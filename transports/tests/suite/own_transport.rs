//! A transport written on the public interface alone, with and without a handshake.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use avro_ipc::codec::Encoder;
use avro_ipc::proto::client::Remote;
use avro_ipc::server::{Acceptor, StatelessConnection};
use avro_ipc::{Channel, Error, ErrorKind, Limits, Peer, ReplyFuture, Request, Transceiver};
use avro_ipc_transports::Connector;
use tokio::time::{Duration, Instant, sleep};

use crate::support::failure;
use crate::support::lab::{Journal, LabClient};

/// Carries bare calls, as gRPC does.
struct Bare {
    server: StatelessConnection,
    is_down: AtomicBool,
}

impl Bare {
    fn new(journal: &Journal) -> Arc<Self> {
        let acceptor = Acceptor::new(journal.server().into(), Limits::default());
        Arc::new(Self {
            server: acceptor.accept_stateless().without_handshake(),
            is_down: false.into(),
        })
    }
}

impl Transceiver for Bare {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            if self.is_down.load(SeqCst) {
                return Err(Error::new(ErrorKind::Connection, "it is down").unreachable());
            }
            let (limits, mut call, mut reply) = (Limits::default(), Encoder::new(), Encoder::new());
            let remote = Remote::without_handshake(request.protocol(), &limits);
            remote.write_call(&request, Instant::now(), &mut call, &limits)?;
            let (answer, _charge) = self.server.answer(Peer::default(), call.into_bytes()).await;
            answer.write(&mut reply, &limits);
            remote.read_reply(&request, reply.into_bytes())
        })
    }
}

#[tokio::test]
async fn a_transport_needs_no_handshake() {
    let journal = Journal::default();
    let lab = LabClient::new(Channel::new(Bare::new(&journal), Limits::default()));
    lab.note(1, 0).await.unwrap();
    assert_eq!((lab.work(2, 0).await.unwrap(), journal.finished()), (2, vec![1, 2]));
    assert!(lab.echo("refuse").await.unwrap_err().declared().is_some());
    assert_eq!(failure(lab.echo("crash").await).remote_text(), Some("internal server error"));
}

#[tokio::test(start_paused = true)]
async fn balancing_retry_and_health_work_over_any_transceiver() {
    let journals = [(); 2].map(|()| Journal::default());
    let transports = journals.each_ref().map(Bare::new);
    let all = transports.clone().map(|it| it as Arc<dyn Transceiver>);
    let lab = LabClient::new(Connector::new().balance_transceivers(all).unwrap());
    let counts_after_ten = async || {
        for id in 0..10 {
            assert_eq!(lab.work(id, 0).await.unwrap(), id);
        }
        journals.each_ref().map(|journal| journal.started().len())
    };
    assert_eq!(counts_after_ten().await, [5, 5]);
    transports[0].is_down.store(true, SeqCst);
    assert_eq!(counts_after_ten().await, [5, 15]);
    transports[0].is_down.store(false, SeqCst);
    for _ in 0..2 {
        sleep(Duration::from_secs(5)).await;
        lab.echo("").await.unwrap();
    }
    assert_eq!(counts_after_ten().await, [10, 20]);
}
