//! With one bad server of three, under 1% of calls fail over 20 seconds, on every transport.
//!
//! The sockets are real and the clock is not. Only Linux drops the SYNs of a full backlog.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use avro_ipc::layer::from_fn;
use avro_ipc::{Limits, SystemError};
use futures_util::future::join_all;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep};

use crate::harness::SECOND;
use crate::harness::fleet::MILLI;
use crate::harness::pipes::Piped;
use crate::harness::spot::at;
use crate::support::lab::LabClient;
use crate::support::rig::{HTTP, HTTPS, NETTY, SASL, SOCKET, TLS, connector};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// Its kernel still accepts connections.
    Frozen,
    /// Its connections go silent too.
    DropsSyns,
    /// It closes its connections first, so calls find that they need a new one.
    ClosesAndDropsSyns,
    FailsAtOnce,
}

/// A server in memory, behind a port.
struct Host {
    url: String,
    piped: Piped,
    listener: Arc<TcpListener>,
    accepting: JoinHandle<()>,
    is_deaf: Arc<AtomicBool>,
    fails: Arc<AtomicBool>,
    backlog: Vec<socket2::Socket>,
}

impl Host {
    fn start(url: &str) -> Self {
        let [is_deaf, fails] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        let failing = fails.clone();
        let piped = Piped::with(url, Limits::default(), |journal| {
            journal.server().layer(from_fn(move |request, next| {
                let fails = failing.load(SeqCst);
                async move {
                    if fails { Err(SystemError::new("no").into()) } else { next.run(request).await }
                }
            }))
        });
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = Arc::new(socket.listen(64).unwrap());
        let (port, network, deaf) = (listener.clone(), piped.network.clone(), is_deaf.clone());
        let accepting = tokio::spawn(async move {
            let mut relays = JoinSet::new();
            loop {
                let mut near = port.accept().await.unwrap().0;
                if deaf.load(SeqCst) {
                    pending::<()>().await;
                }
                near.set_nodelay(true).unwrap();
                let mut far = network.open();
                relays.spawn(async move { copy_bidirectional(&mut near, &mut far).await });
            }
        });
        let url = at(url, listener.local_addr().unwrap());
        Self { url, piped, listener, accepting, is_deaf, fails, backlog: Vec::new() }
    }

    async fn suffer(&mut self, fault: Fault) {
        if fault == Fault::FailsAtOnce {
            return self.fails.store(true, SeqCst);
        }
        self.is_deaf.store(true, SeqCst);
        self.piped.network.freeze();
        if fault == Fault::Frozen {
            return;
        }
        socket2::SockRef::from(&*self.listener).listen(0).unwrap();
        for _ in 0..3 {
            let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None);
            let socket = socket.unwrap();
            socket.set_nonblocking(true).unwrap();
            let _in_progress = socket.connect(&self.listener.local_addr().unwrap().into());
            self.backlog.push(socket);
            sleep(2 * MILLI).await;
        }
        assert!(self.backlog[2].peer_addr().is_err(), "the SYN was answered");
        if fault == Fault::ClosesAndDropsSyns {
            self.accepting.abort();
            sleep(10 * MILLI).await;
        }
    }
}

struct Load {
    callers: usize,
    /// How long a handler takes.
    millis: i32,
    seconds: u32,
}

const ONE: Load = Load { callers: 1, millis: 45, seconds: 20 };
const MANY: Load = Load { callers: 8, millis: 100, seconds: 20 };

impl Load {
    /// How many calls failed, and how many were made.
    async fn run(&self, lab: &LabClient) -> (usize, usize) {
        let end = Instant::now() + self.seconds * SECOND;
        let caller = async |_| {
            let mut outcomes = Vec::new();
            while Instant::now() < end {
                outcomes.push(lab.work(0, self.millis).await.is_ok());
            }
            outcomes
        };
        let outcomes = join_all((0..self.callers).map(caller)).await.concat();
        (outcomes.iter().filter(|&&is_ok| !is_ok).count(), outcomes.len())
    }
}

/// Gives the calls that failed and those that were made, from the fault on.
fn play(url: &str, fault: Fault, is_from_the_start: bool, load: &Load) -> (usize, usize) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().start_paused(true).build().unwrap().block_on(async {
        // A paused clock jumps to the next timer whenever bytes are on their way. With this timer,
        // that is a network with a delay of a millisecond.
        tokio::spawn(async {
            loop {
                sleep(MILLI).await;
            }
        });
        let mut hosts = [url; 3].map(Host::start);
        let channel = connector(url).timeout(200 * MILLI).balance(hosts.iter().map(|it| &it.url));
        let lab = LabClient::new(channel.unwrap());
        if !is_from_the_start {
            assert_eq!(Load { seconds: 1, ..*load }.run(&lab).await.0, 0);
        }
        hosts[0].suffer(fault).await;
        load.run(&lab).await
    })
}

fn few_calls_fail(url: &str) {
    for fault in [Fault::Frozen, Fault::DropsSyns, Fault::FailsAtOnce] {
        for (is_from_the_start, load) in [(true, ONE), (false, ONE), (false, MANY)] {
            let (failed, calls) = play(url, fault, is_from_the_start, &load);
            let when = if is_from_the_start { "from the start" } else { "midway" };
            println!("{url}, {fault:?} {when}, {} callers: {failed} of {calls}", load.callers);
            assert!(100 * failed < calls && calls > 150 * load.callers);
        }
    }
}

macro_rules! transports {
    ($($name:ident $url:ident)*) => {
        $(#[test]
        fn $name() {
            few_calls_fail($url);
        })*
    };
}

transports!(netty NETTY netty_tls TLS sasl SASL socket SOCKET http HTTP https HTTPS);

#[test]
fn a_crowd_at_the_start_is_spared_a_server_that_does_not_answer() {
    for url in [NETTY, TLS, SASL, SOCKET, HTTP, HTTPS] {
        for fault in [Fault::Frozen, Fault::DropsSyns] {
            let load = Load { callers: 16, millis: 50, seconds: 1 };
            assert_eq!(play(url, fault, true, &load).0, 0, "{url}, {fault:?}");
        }
    }
}

#[test]
fn a_call_that_only_waits_for_a_connection_moves_on_in_time() {
    for url in [NETTY, TLS, SASL, SOCKET, HTTP, HTTPS] {
        let load = Load { callers: 4, millis: 50, seconds: 1 };
        assert_eq!(play(url, Fault::ClosesAndDropsSyns, false, &load).0, 0, "{url}");
    }
}
