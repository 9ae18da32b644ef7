//! Serving the datagrams that come to one socket.

use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use avro_ipc::proto::memory::Usage;
use avro_ipc::proto::time::Recheck;
use avro_ipc::server::{Acceptor, StatelessConnection};
use avro_ipc::{Bytes, Error, ErrorKind, Limits, Peer};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use socket2::SockRef;
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::answer::{datagram_for, refusal};
use super::datagram::{self, MAX_SIZE};

/// The URL option that lets a server listen beyond loopback.
pub(crate) const TRUSTED_NETWORK: &str = "network=trusted";
/// Room for a burst of calls. The kernel lowers it to its own limit.
const RECEIVE_BUFFER: usize = 4 << 20;
/// More datagrams than that buffer holds. It ends a drain in which new ones keep coming.
const MAX_READ_IN_DRAIN: usize = 16_384;
/// The least time between two warnings from one socket.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A bound socket.
pub(crate) struct Listener {
    socket: UdpSocket,
    warned_at: Mutex<Option<Instant>>,
}

impl Listener {
    /// Binds one port at all the addresses of `host` that this machine has, and returns that port.
    pub(crate) async fn bind(
        host: &str,
        mut port: u16,
        is_network_trusted: bool,
    ) -> io::Result<(u16, Vec<Self>)> {
        let mut addresses: Vec<_> = tokio::net::lookup_host((host, port)).await?.collect();
        addresses.sort_unstable();
        addresses.dedup();
        check_reach(&addresses, is_network_trusted)?;
        let mut listeners = Vec::new();
        let mut failure = io::Error::new(io::ErrorKind::NotFound, "the name has no address");
        for mut address in addresses {
            address.set_port(port);
            match UdpSocket::bind(address).await {
                Ok(socket) => {
                    port = socket.local_addr()?.port();
                    // Some systems refuse a size over their limit, and the default size works too.
                    let _ = SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER);
                    listeners.push(Self { socket, warned_at: Mutex::default() });
                }
                // Moving on would leave two servers behind one name.
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
                Err(error) => failure = error,
            }
        }
        if listeners.is_empty() { Err(failure) } else { Ok((port, listeners)) }
    }

    /// Answers datagrams until `stop` is cancelled, and then those that have already come.
    ///
    /// The socket counts as one connection, so its calls start in the order of their arrival.
    /// While it has no room for more, it is not read, and the kernel drops what it cannot hold.
    pub(crate) async fn serve(self, acceptor: Acceptor, stop: CancellationToken) {
        let (calls, limits) = (acceptor.accept_stateless(), acceptor.limits());
        let (mut buffer, mut recheck) = (datagram::buffer(), Recheck::default());
        let (mut answers, mut charge) =
            (FuturesUnordered::new(), calls.account().charge(Usage::Arriving));
        let (mut answer_size, mut left_in_drain) = (0, None);
        while left_in_drain.is_none_or(|left| left > 0 && self.has_datagram()) {
            charge.set(answers.len() * answer_size);
            let has_room =
                calls.dispatcher().wants_input() && calls.account().has_room_to_receive(MAX_SIZE);
            tokio::select! {
                // A new answer is polled before the next read, which puts its call in the queue.
                biased;
                Some(()) = answers.next() => {}
                () = stop.cancelled(), if left_in_drain.is_none() => {
                    self.turn_back_new_datagrams();
                    left_in_drain = Some(MAX_READ_IN_DRAIN);
                }
                received = self.socket.recv_from(&mut buffer), if has_room => match received {
                    Ok((size, peer)) => {
                        (recheck, left_in_drain) = (Recheck::default(), left_in_drain.map(|it| it - 1));
                        let message = datagram::unpack(&buffer[..size], limits, calls.account());
                        let answer = self.answer(&calls, limits, peer, message);
                        answer_size = size_of_val(&answer);
                        answers.push(answer);
                    }
                    Err(error) => {
                        self.report("cannot receive a datagram", None, &error);
                        sleep(recheck.next_pause()).await;
                    }
                },
                () = async { sleep(recheck.next_pause()).await }, if !has_room => {}
            }
        }
        while answers.next().await.is_some() {}
    }

    /// Sends the one datagram that `message` gets, if it gets any.
    async fn answer(
        &self,
        calls: &StatelessConnection,
        limits: &Limits,
        peer: SocketAddr,
        message: Result<Bytes, Error>,
    ) {
        let _charge;
        let datagram = match message {
            // This is how a client of ours checks that the server is there.
            Ok(message) if message.is_empty() => {
                refusal(&Error::new(ErrorKind::Malformed, "the message is empty"))
            }
            Ok(message) => {
                let answer;
                (answer, _charge) = calls.answer(Peer::new(Some(peer), Vec::new()), message).await;
                let (datagram, error) = datagram_for(&answer, limits);
                if let Some(error) = error {
                    self.report("cannot send a reply", Some(peer), &error);
                }
                datagram
            }
            Err(error) => {
                self.report("refused a datagram", Some(peer), &error);
                // A sender that does not speak Avro could make nothing of an answer.
                refusal(&error).filter(|_| error.kind() == ErrorKind::TooLarge)
            }
        };
        if let Some(datagram) = datagram
            && let Err(error) = self.socket.send_to(&datagram, peer).await
        {
            self.report("cannot send a reply", Some(peer), &error);
        }
    }

    /// Asks the kernel, since the runtime may not yet have heard of a datagram.
    fn has_datagram(&self) -> bool {
        SockRef::from(&self.socket).peek_sender().is_ok()
    }

    /// Makes the port look closed, so that clients know that their new calls have not run. A socket
    /// that is connected to itself does that, and on Linux it can still send to anyone. One that is
    /// bound to every address would lose all but loopback.
    fn turn_back_new_datagrams(&self) {
        if let Ok(local) = self.socket.local_addr()
            && cfg!(target_os = "linux")
            && !local.ip().is_unspecified()
        {
            // If this fails, new calls time out.
            let _ = SockRef::from(&self.socket).connect(&local.into());
        }
    }

    /// Anyone can send datagrams, so most of these lines are only for debugging.
    fn report(&self, event: &str, peer: Option<SocketAddr>, error: &dyn std::error::Error) {
        let (peer, now) = (peer.map(tracing::field::display), Instant::now());
        if let Ok(mut warned_at) = self.warned_at.lock()
            && warned_at.is_none_or(|at| now - at >= WARNING_INTERVAL)
        {
            *warned_at = Some(now);
            tracing::warn!(target: "avro_ipc", peer, %error, "{event}");
        } else {
            tracing::debug!(target: "avro_ipc", peer, %error, "{event}");
        }
    }
}

/// A datagram's source can be forged. Whoever reaches the port can pose as any client, and aim
/// replies, which may be far larger than their requests, at a third party.
fn check_reach(addresses: &[SocketAddr], is_network_trusted: bool) -> io::Result<()> {
    if is_network_trusted || addresses.iter().all(|it| it.ip().to_canonical().is_loopback()) {
        return Ok(());
    }
    let text = format!(
        "a datagram's source can be forged, so a UDP server stays on loopback unless its network \
         is trusted; if it is, add ?{TRUSTED_NETWORK} to the URL or use \
         ServerBuilder::trusted_network"
    );
    Err(io::Error::new(io::ErrorKind::PermissionDenied, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_needs_no_trust() {
        for (addresses, is_loopback) in [
            (&["127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "[::ffff:127.0.0.1]:1"][..], true),
            (&["127.0.0.1:1", "192.0.2.1:1"], false),
            (&["0.0.0.0:1"], false),
            (&["[::]:1"], false),
            (&["[::ffff:192.0.2.1]:1"], false),
        ] {
            let addresses = Vec::from_iter(addresses.iter().map(|it| it.parse().unwrap()));
            assert_eq!(check_reach(&addresses, false).is_ok(), is_loopback, "{addresses:?}");
            check_reach(&addresses, true).unwrap();
        }
    }
}
