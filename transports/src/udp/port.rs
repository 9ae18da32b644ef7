//! A client's socket for one exchange.
//!
//! Only its port ties an answer to a call. So each exchange has a connected socket of its own, which
//! takes datagrams from nobody but the server. Afterwards the port rests, and is not used for that
//! server while a late or repeated answer could still come. A resting port holds no descriptor.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use avro_ipc::proto::time::Recheck;
use socket2::{Domain, Socket, Type};
use tokio::net::UdpSocket;

use super::datagram;

/// The rest once every datagram has had its answer, which only the network could repeat.
const SHORT_REST: Duration = Duration::from_secs(1);
/// The rest while an answer is still owed.
const LONG_REST: Duration = Duration::from_secs(120);
/// The system picks the port, and may pick resting ones. After this many there is a pause.
const TRIES_WITHOUT_PAUSE: usize = 16;

/// All channels of the process draw on the same ports.
static RESTING: LazyLock<Mutex<Resting>> = LazyLock::new(Mutex::default);

/// A local port, and the server that it has sent to.
type Path = (u16, SocketAddr);

#[derive(Default)]
struct Resting {
    until: HashMap<Path, Instant>,
    /// The size at which the rests that are over are next removed.
    sweep_at: usize,
}

impl Resting {
    fn lock() -> MutexGuard<'static, Self> {
        RESTING.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn contains(&self, path: &Path) -> bool {
        self.until.get(path).is_some_and(|&until| until > Instant::now())
    }

    fn insert(&mut self, path: Path, rest: Duration) {
        let now = Instant::now();
        if self.until.len() >= self.sweep_at {
            self.until.retain(|_, until| *until > now);
            self.sweep_at = 2 * self.until.len();
        }
        self.until.insert(path, now + rest);
    }
}

pub(super) struct Port {
    socket: UdpSocket,
    path: Path,
    /// The datagrams sent that have had no answer.
    unanswered: usize,
}

impl Port {
    /// Waits for a port at which no datagram from `server` is expected.
    pub(super) async fn open(server: SocketAddr) -> io::Result<Self> {
        let mut recheck = Recheck::default();
        loop {
            for _ in 0..TRIES_WITHOUT_PAUSE {
                if let Some(port) = Self::try_open(server)? {
                    return Ok(port);
                }
            }
            tokio::time::sleep(recheck.next_pause()).await;
        }
    }

    fn try_open(server: SocketAddr) -> io::Result<Option<Self>> {
        let socket = Socket::new(Domain::for_address(server), Type::DGRAM, None)?;
        socket.set_nonblocking(true)?;
        socket.connect(&server.into())?;
        // Anyone's datagram can get in between the system's binding and connecting of the socket.
        let has_stray = socket.peek_sender().is_ok();
        let socket = std::net::UdpSocket::from(socket);
        let path = (socket.local_addr()?.port(), server);
        // If a local server is down, its own port may be picked, and the call would answer itself.
        if has_stray || path.0 == server.port() || Resting::lock().contains(&path) {
            return Ok(None);
        }
        Ok(Some(Self { socket: UdpSocket::from_std(socket)?, path, unanswered: 0 }))
    }

    pub(super) async fn send(&mut self, datagram: &[u8]) -> io::Result<()> {
        self.socket.send(datagram).await?;
        self.unanswered += 1;
        Ok(())
    }

    /// The server's answer. An error is the network's report that a datagram was not delivered.
    pub(super) async fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut buffer = datagram::buffer();
        let received = self.socket.recv(&mut buffer).await;
        self.unanswered -= 1;
        buffer.truncate(received?);
        Ok(buffer)
    }
}

impl Drop for Port {
    /// This runs before the socket closes, so no other exchange can get the port in between.
    fn drop(&mut self) {
        let rest = if self.unanswered == 0 { SHORT_REST } else { LONG_REST };
        Resting::lock().insert(self.path, rest);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Left to itself, Linux would repeat about seventy ports among so many.
    #[tokio::test]
    async fn a_port_that_is_owed_an_answer_is_not_used_again() {
        let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let mut used = HashSet::new();
        for _ in 0..2000 {
            let mut port = Port::open(server.local_addr().unwrap()).await.unwrap();
            port.send(&datagram::EMPTY_MESSAGE).await.unwrap();
            assert!(used.insert(port.path));
        }
    }
}
