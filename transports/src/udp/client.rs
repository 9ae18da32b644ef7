//! Calling one server over UDP.

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use avro_ipc::client::{CallsInProgress, CloseFuture, closed};
use avro_ipc::codec::Encoder;
use avro_ipc::proto::balance::{Attempts, Retries, RetryBudget};
use avro_ipc::proto::handshake::{Attempt, ClientHandshake};
use avro_ipc::proto::memory::{Account, MemoryBudget};
use avro_ipc::proto::time::{instant_after, timed_out};
use avro_ipc::{Error, ErrorKind, Limits, Reply, ReplyFuture, Request, Transceiver};
use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::datagram::{self, EMPTY_MESSAGE, MAX_SIZE};
use super::port::Port;

/// Each call in flight takes a descriptor, and many processes may have only 1,024. This many
/// small calls also fit in the receive buffer that a server's socket has by default.
const MAX_IN_FLIGHT: usize = 128;
/// The wait for an answer before a datagram is first sent again. It doubles each time.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);

type Lookup = Box<dyn Fn() -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

pub(crate) struct UdpTransceiver {
    /// How errors name the server.
    name: String,
    lookup: Lookup,
    handshake: ClientHandshake,
    limits: Limits,
    account: Arc<Account>,
    resends: RetryBudget,
    room: Semaphore,
    calls: CallsInProgress,
    is_closed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The address that answered last, unless a call has failed since.
    address: Option<SocketAddr>,
    /// The calls that timed out with no address known. A lookup skips as many addresses, so that
    /// a silent one does not hide the others.
    silences: usize,
    /// The hashes of our protocols with which a handshake has succeeded.
    introduced: HashSet<[u8; 16]>,
}

/// How far a request has come.
#[derive(Default)]
struct Trail {
    /// Its datagrams that have been neither answered nor turned back, and so may have run.
    unanswered: usize,
}

impl UdpTransceiver {
    /// `lookup` gives the server's addresses, and `retries` bounds the resends of idempotent calls.
    pub(crate) fn new(
        name: String,
        lookup: Lookup,
        handshake: ClientHandshake,
        (limits, retries): (Limits, Retries),
        budget: &Arc<MemoryBudget>,
    ) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            name,
            lookup,
            handshake,
            limits,
            account: budget.account(),
            resends: RetryBudget::new(retries, &limits)?,
            room: Semaphore::new(limits.max_in_flight.min(MAX_IN_FLIGHT)),
            calls: CallsInProgress::default(),
            is_closed: AtomicBool::new(false),
            state: Mutex::default(),
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Shows that the server answers. An empty message gets a short error. A handshake would get
    /// the server's protocol, and Java's server ends if that is too large for a datagram.
    pub(crate) async fn connect(&self) -> Result<(), Error> {
        let (limit, mut trail) = (self.limits.connect_timeout, Trail::default());
        let probe = self.exchange(&EMPTY_MESSAGE, || Some(EMPTY_MESSAGE.to_vec()), &mut trail);
        let answer = timeout(limit, probe).await.map_err(|_| {
            let text = format!("no answer came within {limit:?} (Limits::connect_timeout)");
            self.unreachable(io::Error::new(io::ErrorKind::TimedOut, text))
        })?;
        answer.map(drop).map_err(Error::unreachable)
    }

    async fn call(self: Arc<Self>, request: Request) -> Result<Reply, Error> {
        if self.is_closed.load(Relaxed) {
            return Err(closed());
        }
        let (_call, context) = (self.calls.enter(&request), request.context());
        let no_room = || timed_out("room among the calls in flight").unsent();
        let _permit = context.until_deadline(self.room.acquire()).await.ok_or_else(no_room)?;
        let mut trail = Trail::default();
        let result = context.until_deadline(self.deliver(&request, &mut trail)).await;
        let result = result.unwrap_or_else(|| {
            let mut state = self.state();
            state.silences += usize::from(state.address.take().is_none());
            Err(timed_out(&format!("a reply from {}", self.name)).unsent())
        });
        result.map_err(|error| match trail.unanswered {
            // The last step may have sent nothing, but an earlier one did.
            1.. if !error.may_have_been_sent() => Error::new(error.kind(), error.to_string()),
            _ => error,
        })
    }

    /// A ping carries the protocols' texts, so that the call and its reply have their datagrams to
    /// themselves. It also finds a server that is away before the call is put at risk.
    async fn deliver(&self, request: &Request, trail: &mut Trail) -> Result<Reply, Error> {
        let protocol = request.protocol();
        if request.is_ping() {
            return self.converse(request, trail).await;
        }
        let mut attempt = self.handshake.attempt(protocol);
        let datagram = write(&attempt, request)?;
        let is_introduced = self.state().introduced.contains(&protocol.md5());
        if is_introduced
            && let Some(reply) = self.round(&mut attempt, &datagram, request, trail).await?
        {
            return Ok(reply);
        }
        // The call's own deadline ends the ping.
        let ping = Request::ping(protocol, instant_after(Instant::now(), Duration::MAX));
        self.converse(&ping, &mut Trail::default()).await.map_err(Error::unreachable)?;
        self.converse(request, trail).await
    }

    /// Sends `request`, and once more with our protocol's text if the server asks for that.
    async fn converse(&self, request: &Request, trail: &mut Trail) -> Result<Reply, Error> {
        let mut attempt = self.handshake.attempt(request.protocol());
        let mut datagram = write(&attempt, request)?;
        loop {
            if let Some(reply) = self.round(&mut attempt, &datagram, request, trail).await? {
                self.state().introduced.insert(request.protocol().md5());
                return Ok(reply);
            }
            datagram = write(&attempt, request).map_err(|error| {
                Error::caused_by(error.kind(), "cannot send our protocol's text", error).unsent()
            })?;
        }
    }

    /// Sends `datagram`, which holds `request`. `None` means that the server has run nothing, and
    /// needs our protocol's text.
    async fn round(
        &self,
        attempt: &mut Attempt<'_>,
        datagram: &[u8],
        request: &Request,
        trail: &mut Trail,
    ) -> Result<Option<Reply>, Error> {
        let mut copies = Attempts::new(request, &self.resends);
        copies.begin(Instant::now(), &());
        let again = || {
            copies.hedge();
            let is_allowed =
                request.is_ping() || (request.is_idempotent() && copies.begin(Instant::now(), &()));
            // Writing it anew tells the server the time that is left now.
            is_allowed.then(|| write(attempt, request).ok())?
        };
        let answer = self.exchange(datagram, again, trail).await?;
        self.resends.deposit();
        // Java puts an empty buffer before its answer to a handshake that it cannot read.
        let is_whole = |rest: &&[u8]| !rest.is_empty() && answer.len() <= MAX_SIZE;
        let framed = answer.strip_prefix(&EMPTY_MESSAGE).filter(is_whole);
        let message = datagram::unpack(framed.unwrap_or(&answer), &self.limits, &self.account)?;
        attempt.read_reply(request, &message)
    }

    /// The answer to `datagram`, from the first of the server's addresses that does not turn it back.
    async fn exchange(
        &self,
        datagram: &[u8],
        mut again: impl FnMut() -> Option<Vec<u8>>,
        trail: &mut Trail,
    ) -> Result<Vec<u8>, Error> {
        let known = self.state().address;
        let mut addresses = Vec::from_iter(known);
        let (unanswered, mut has_looked_up) = (trail.unanswered, false);
        let mut failure = io::Error::new(io::ErrorKind::NotFound, "the name has no address");
        loop {
            let Some(address) = addresses.pop() else {
                if std::mem::replace(&mut has_looked_up, true) {
                    return Err(self.unreachable(failure));
                }
                addresses = self.look_up().await.map_err(|cause| self.unreachable(cause))?;
                addresses.retain(|&address| Some(address) != known);
                continue;
            };
            let answer = exchange_with(address, datagram, &mut again, trail).await;
            self.state().address = answer.is_ok().then_some(address);
            match answer {
                Ok(answer) => return Ok(answer),
                // The server took an earlier copy, so it is for the channel to try again.
                Err(cause) if trail.unanswered > unanswered => {
                    let text = format!("{} has stopped taking datagrams", self.name);
                    return Err(Error::caused_by(ErrorKind::Connection, text, cause));
                }
                Err(cause) => failure = cause,
            }
        }
    }

    /// The server's addresses, with the one to try first at the end.
    async fn look_up(&self) -> io::Result<Vec<SocketAddr>> {
        let limit = self.limits.connect_timeout;
        let mut addresses = timeout(limit, (self.lookup)()).await.map_err(|_| {
            let text = format!("the lookup took over {limit:?} (Limits::connect_timeout)");
            io::Error::new(io::ErrorKind::TimedOut, text)
        })??;
        let skipped = self.state().silences % addresses.len().max(1);
        addresses.rotate_left(skipped);
        addresses.reverse();
        Ok(addresses)
    }

    fn unreachable(&self, cause: io::Error) -> Error {
        let hint = match cause.kind() {
            io::ErrorKind::ConnectionRefused => {
                ", where the server is down or expects TCP, as for netty:// or http://"
            }
            _ => "",
        };
        let text = format!("cannot connect to {}{hint}", self.name);
        Error::caused_by(ErrorKind::Connection, text, cause).unreachable()
    }
}

fn write(attempt: &Attempt<'_>, request: &Request) -> Result<Vec<u8>, Error> {
    let mut message = Encoder::new();
    attempt.write_call(request, Instant::now(), &mut message)?;
    datagram::pack("the request", &message).map_err(Error::unsent)
}

/// Sends `datagram` from a port of its own, and then what `again` gives each time that the answer
/// is overdue. The answer to any of those will do.
async fn exchange_with(
    server: SocketAddr,
    datagram: &[u8],
    mut again: impl FnMut() -> Option<Vec<u8>>,
    trail: &mut Trail,
) -> io::Result<Vec<u8>> {
    let (mut port, mut patience) = (Port::open(server).await?, FIRST_PATIENCE);
    port.send(datagram).await?;
    trail.unanswered += 1;
    loop {
        if let Ok(answer) = timeout(patience, port.receive()).await {
            trail.unanswered -= 1;
            return answer;
        }
        patience = patience.saturating_mul(2);
        if let Some(datagram) = again() {
            port.send(&datagram).await?;
            trail.unanswered += 1;
        }
    }
}

impl Transceiver for UdpTransceiver {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(self.call(request))
    }

    /// A one-way call returns only once it has run, so this just waits for the calls in flight.
    fn close(self: Arc<Self>) -> CloseFuture {
        self.is_closed.store(true, Relaxed);
        Box::pin(async move {
            self.calls.end().await;
            Ok(())
        })
    }
}
