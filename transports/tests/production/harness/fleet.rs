//! Servers in memory behind a balancer, each of which can be made to misbehave.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc::codec::Encoder;
use avro_ipc::layer::from_fn;
use avro_ipc::proto::client::Remote;
use avro_ipc::proto::time::timed_out;
use avro_ipc::server::{Acceptor, StatelessConnection};
use avro_ipc::{
    Error, ErrorKind, Health, Limits, Peer, Reply, ReplyFuture, Request, Status, SystemError,
    Transceiver,
};
use avro_ipc_transports::{Connector, Retries};
use tokio::time::{Instant, sleep};

use crate::support::lab::{Journal, LabClient};

pub const MILLI: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, Default)]
pub enum Mood {
    #[default]
    Well,
    /// Answers pings, and calls with a system error.
    Fails(Status),
    /// The same, and promises that they did not run. It may ask for a pause.
    Refuses(Status, Option<Duration>),
    /// Answers pings, and takes this long over calls.
    Slow(Duration),
    /// Answers nothing.
    Frozen,
    /// Loses the connection of each call.
    HangsUp,
    Down,
}

pub struct Fake {
    pub journal: Journal,
    pub health: Health,
    mood: Arc<Mutex<Mood>>,
    calls: AtomicUsize,
    pings: AtomicUsize,
    server: StatelessConnection,
}

impl Fake {
    fn new(number: u8) -> Arc<Self> {
        let journal = Journal::default();
        let mood = Arc::<Mutex<Mood>>::default();
        let shared = mood.clone();
        let service = journal.server().layer(from_fn(move |request: Request, next| {
            let mood = *shared.lock().unwrap();
            async move {
                request.context().set_reply_metadata("server", [number]);
                match mood {
                    Mood::Fails(status) => Err(SystemError::new("no").with_status(status).into()),
                    Mood::Refuses(status, pause) => {
                        let refusal = SystemError::refusal(status, "not now");
                        Err(pause.into_iter().fold(refusal, SystemError::with_retry_after).into())
                    }
                    Mood::Slow(time) => {
                        sleep(time).await;
                        next.run(request).await
                    }
                    _ => next.run(request).await,
                }
            }
        }));
        let acceptor = Acceptor::new(service, Limits::default());
        let health = acceptor.health().clone();
        let (server, (calls, pings)) =
            (acceptor.accept_stateless().without_handshake(), Default::default());
        Arc::new(Self { journal, health, mood, calls, pings, server })
    }

    pub fn set(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }

    /// The calls that it has been sent since this was last asked.
    pub fn take_calls(&self) -> usize {
        self.calls.swap(0, SeqCst)
    }

    pub fn take_pings(&self) -> usize {
        self.pings.swap(0, SeqCst)
    }

    async fn exchange(&self, request: &Request) -> Result<Reply, Error> {
        if request.is_ping() { &self.pings } else { &self.calls }.fetch_add(1, SeqCst);
        let mood = *self.mood.lock().unwrap();
        match mood {
            Mood::Down => return Err(Error::new(ErrorKind::Connection, "down").unreachable()),
            Mood::HangsUp if !request.is_ping() => {
                return Err(Error::new(ErrorKind::Connection, "lost"));
            }
            Mood::Frozen => std::future::pending().await,
            _ => {}
        }
        let (limits, mut call, mut reply) = (Limits::default(), Encoder::new(), Encoder::new());
        let remote = Remote::without_handshake(request.protocol(), &limits);
        remote.write_call(request, Instant::now(), &mut call, &limits)?;
        let (answer, _charge) = self.server.answer(Peer::default(), call.into_bytes()).await;
        // As on a stream, a one-way call brings no word back.
        if request.message().is_one_way() {
            return Ok(remote.sent(request));
        }
        answer.write(&mut reply, &limits);
        remote.read_reply(request, reply.into_bytes())
    }
}

impl Transceiver for Fake {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            let result = request.context().until_deadline(self.exchange(&request)).await;
            result.unwrap_or_else(|| Err(timed_out("a reply")))
        })
    }
}

pub struct Fleet<const N: usize> {
    pub servers: [Arc<Fake>; N],
    pub lab: LabClient,
}

impl<const N: usize> Fleet<N> {
    /// Its client has made no call yet, and has timeouts of 200 ms.
    pub fn cold(retries: Retries) -> Self {
        let servers = std::array::from_fn(|number| Fake::new(number as u8));
        let all = servers.clone().map(|it: Arc<Fake>| it as Arc<dyn Transceiver>);
        let connector = Connector::new().retries(retries).timeout(200 * MILLI);
        Self { servers, lab: LabClient::new(connector.balance_transceivers(all).unwrap()) }
    }

    /// Its client has had ten answers from each server.
    pub async fn warm(retries: Retries) -> Self {
        let fleet = Self::cold(retries);
        assert_eq!((fleet.work(10 * N).await, fleet.take_calls()), (0, [10; N]));
        fleet
    }

    pub fn set_all(&self, mood: Mood) {
        self.servers.iter().for_each(|server| server.set(mood));
    }

    pub fn take_calls(&self) -> [usize; N] {
        self.servers.each_ref().map(|server| server.take_calls())
    }

    /// Makes calls of 10 ms that are not idempotent, one at a time, and counts those that fail.
    pub async fn work(&self, calls: usize) -> usize {
        failures(calls, async || self.lab.work(0, 10).await.is_ok()).await
    }

    /// The same, with idempotent calls.
    pub async fn look_up(&self, calls: usize) -> usize {
        failures(calls, async || self.lab.look_up(0, 10).await.is_ok()).await
    }
}

pub async fn failures(calls: usize, mut succeeds: impl AsyncFnMut() -> bool) -> usize {
    let mut failed = 0;
    for _ in 0..calls {
        failed += usize::from(!succeeds().await);
    }
    failed
}
