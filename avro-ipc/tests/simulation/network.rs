//! The path from a client to a server: one TCP connection, or two with a proxy between them.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};

use crate::executor::{at, elapsed, now, sleep, sleep_until, spawn};
use crate::history::{self, trace};
use crate::scenario::Symptom;
use crate::server::Server;
use crate::tcp::{self, Link, Socket};

/// A proxy acknowledges this much before the far end has seen any of it.
const PROXY_BUFFER: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Path {
    pub(crate) link: Link,
    pub(crate) receive_buffer: usize,
    /// The link between a proxy and the server. `link` then leads from the client to the proxy.
    pub(crate) behind_proxy: Option<Link>,
    /// What befalls the client's link, and how long after each connection opens.
    pub(crate) fault: Option<(Duration, Fault)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Stall(Duration),
    Cut,
}

/// Opens a connection for a client, and gives its number in the history.
pub(crate) async fn dial(path: Path, server: &Server) -> Option<(usize, Socket)> {
    sleep(path.link.delay).await;
    let trouble = |symptom| server.trouble.filter(|trouble| trouble.symptom == symptom);
    if let Some(trouble) = trouble(Symptom::DropsSyns).filter(|it| it.covers(elapsed())) {
        sleep_until(at(trouble.until)).await;
    }
    if !server.is_listening() {
        return None;
    }
    let (client_host, server_host) =
        (("the client", path.receive_buffer), ("the server", path.receive_buffer));
    let [near, far] = match path.behind_proxy {
        None => tcp::connect(path.link, [client_host, server_host]),
        Some(behind) => {
            let proxy_host = ("the proxy", PROXY_BUFFER);
            let [near, front] = tcp::connect(path.link, [client_host, proxy_host]);
            let [back, far] = tcp::connect(behind, [proxy_host, server_host]);
            spawn("proxy", relay([front, back]));
            [near, far]
        }
    };
    let id = history::add_connection();
    if let Some((after, fault)) = path.fault {
        let connection = near.connection.clone();
        spawn("fault", async move {
            sleep(after).await;
            trace!("connection {id} suffers {fault:?}");
            history::connection(id, |record| record.fault = Some(fault));
            match fault {
                Fault::Stall(duration) => connection.borrow_mut().stall(now() + duration),
                Fault::Cut => connection.borrow_mut().cut(),
            }
        });
    }
    if let Some(trouble) = trouble(Symptom::Frozen).or(trouble(Symptom::DropsSyns)) {
        let connection = near.connection.clone();
        spawn("trouble", async move {
            sleep_until(at(trouble.from)).await;
            connection.borrow_mut().stall(at(trouble.until));
        });
    }
    server.accept(id, far);
    sleep(path.link.delay).await;
    Some((id, near))
}

/// Passes on bytes and half-closes. A failure in either direction resets both connections.
async fn relay(mut sockets: [Socket; 2]) {
    let mut held = [Some(Bytes::new()), Some(Bytes::new())];
    let relayed = poll_fn(|cx| {
        let [front, back] = &mut sockets;
        let up = poll_forward(cx, front, &mut held[0], back)?;
        let down = poll_forward(cx, back, &mut held[1], front)?;
        if up.is_ready() { down.map(io::Result::Ok) } else { Poll::Pending }
    });
    if relayed.await.is_err() {
        sockets.iter().for_each(Socket::abort);
    }
}

/// `held` is what has been read and not written, and `None` after the end of the stream.
fn poll_forward(
    cx: &Context<'_>,
    from: &Socket,
    held: &mut Option<Bytes>,
    to: &mut Socket,
) -> Poll<io::Result<()>> {
    while let Some(bytes) = held {
        if bytes.is_empty() {
            *held = ready!(from.poll_read(cx, PROXY_BUFFER))?;
        } else {
            let size = ready!(to.poll_write(cx, bytes))?;
            bytes.advance(size);
        }
    }
    to.shut_down();
    Poll::Ready(Ok(()))
}
