//! A TCP proxy that cuts, half-closes, stalls and delays connections at seeded points.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// The timeout for calls through the proxy. A stall outlasts it, and a delay does not.
pub const CALL_TIMEOUT: Duration = Duration::from_millis(400);
const STALL: Duration = Duration::from_millis(500);
const DELAY: Duration = Duration::from_millis(15);

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    ToServer,
    ToClient,
}

#[derive(Clone, Copy)]
enum Fault {
    /// Resets the connection on both sides.
    Cut,
    /// Ends one direction, and leaves the other working.
    HalfClose,
    Pause(Duration),
}

struct Plan {
    random: fastrand::Rng,
    /// Dealt in shuffled rounds, so that even a short run meets every fault.
    deck: Vec<(Direction, Fault)>,
    due: VecDeque<(Direction, Fault)>,
    struck: usize,
}

impl Plan {
    /// The fault that is due on `size` bytes, and how many of them get through before it.
    fn strike(&mut self, direction: Direction, size: usize) -> Option<(Fault, usize)> {
        let (_, fault) = *self.due.front().filter(|(due, _)| *due == direction)?;
        self.due.pop_front();
        self.struck += 1;
        Some((fault, self.random.usize(..=size)))
    }
}

pub struct Proxy {
    pub address: SocketAddr,
    plan: Arc<Mutex<Plan>>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// The number of faults after which each has come in each direction.
    pub const ROUND: usize = 8;

    pub async fn start(server: SocketAddr, seed: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let random = fastrand::Rng::with_seed(seed);
        let plan = Plan { random, deck: Vec::new(), due: VecDeque::new(), struck: 0 };
        let (address, plan) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(plan)));
        let shared = plan.clone();
        let task = tokio::spawn(async move {
            loop {
                tokio::spawn(relay(listener.accept().await.unwrap().0, server, shared.clone()));
            }
        });
        Self { address, plan, task }
    }

    /// Has the next fault strike somewhere within the next bytes that go its way.
    pub fn inject(&self) {
        let Plan { random, deck, due, .. } = &mut *self.plan.lock().unwrap();
        if deck.is_empty() {
            for fault in [Fault::Cut, Fault::HalfClose, Fault::Pause(STALL), Fault::Pause(DELAY)] {
                deck.extend([(Direction::ToServer, fault), (Direction::ToClient, fault)]);
            }
            random.shuffle(deck);
        }
        due.extend(deck.pop());
    }

    /// The faults that have struck so far.
    pub fn struck(&self) -> usize {
        self.plan.lock().unwrap().struck
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    plan: Arc<Mutex<Plan>>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let requests = pump(from_client, to_server, Direction::ToServer, &plan);
    let replies = pump(from_server, to_client, Direction::ToClient, &plan);
    if tokio::try_join!(requests, replies).is_err() {
        for stream in [&client, &server] {
            socket2::SockRef::from(stream).set_linger(Some(Duration::ZERO))?;
        }
    }
    Ok(())
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    direction: Direction,
    plan: &Mutex<Plan>,
) -> io::Result<()> {
    let mut buffer = vec![0; 16 * 1024];
    loop {
        let size = from.read(&mut buffer).await?;
        if size == 0 {
            return to.shutdown().await;
        }
        let strike = plan.lock().unwrap().strike(direction, size);
        let (before, after) = buffer[..size].split_at(strike.map_or(size, |(_, at)| at));
        to.write_all(before).await?;
        match strike.map(|(fault, _)| fault) {
            None => {}
            Some(Fault::Cut) => return Err(io::ErrorKind::ConnectionReset.into()),
            Some(Fault::HalfClose) => {
                to.shutdown().await?;
                return tokio::io::copy(&mut from, &mut tokio::io::sink()).await.map(drop);
            }
            Some(Fault::Pause(length)) => {
                tokio::time::sleep(length).await;
                to.write_all(after).await?;
            }
        }
    }
}
