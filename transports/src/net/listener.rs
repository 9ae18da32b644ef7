//! TCP and Unix listeners, as streams of sockets.

use std::io;
use std::net::SocketAddr;

use avro_ipc::{Error, ErrorKind};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::net::TcpListener;

use super::tcp::{SocketOptions, socket_for};
use crate::net::address::{Address, Place};
use crate::net::socket::Socket;
use crate::settings::invalid;

/// Room for a burst of clients. The kernel lowers it to its own limit.
const BACKLOG: u32 = 4096;
const PORT_TRIES: usize = 8;

pub(crate) type Accepted = io::Result<(Socket, Option<SocketAddr>)>;
pub(crate) type Incoming = BoxStream<'static, Accepted>;

/// Binds `address`, and returns it with its real port.
pub(crate) async fn bind(
    address: Address,
    options: &SocketOptions,
) -> Result<(Address, Incoming), Error> {
    let bound = match &address.place {
        Place::Tcp { host, port } => {
            bind_tcp(host, *port, options).await.map(|(port, listeners)| {
                let place = Place::Tcp { host: host.clone(), port };
                (
                    place,
                    stream::select_all(
                        listeners.into_iter().map(|it| accept_tcp(it, options.clone())),
                    )
                    .boxed(),
                )
            })
        }
        #[cfg(unix)]
        Place::Unix(path) => {
            unix::bind(path).await.map(|incoming| (address.place.clone(), incoming))
        }
        #[cfg(not(unix))]
        Place::Unix(_) => Err(io::ErrorKind::Unsupported.into()),
    };
    let (place, incoming) = bound.map_err(|cause| cannot_listen(&address, cause))?;
    Ok((Address { place, ..address }, incoming))
}

pub(crate) fn adopt(
    address: Address,
    listener: TcpListener,
    options: &SocketOptions,
) -> Result<(Address, Incoming), Error> {
    if matches!(address.place, Place::Unix(_)) {
        return Err(invalid(format!("{address} cannot be served from a TCP listener")));
    }
    let local = options.apply((&listener).into()).and_then(|()| listener.local_addr());
    let local = local.map_err(|cause| cannot_listen(&address, cause))?;
    let place = Place::Tcp { host: local.ip().to_string(), port: local.port() };
    Ok((Address { place, ..address }, accept_tcp(listener, options.clone())))
}

pub(crate) fn cannot_listen(address: &Address, cause: io::Error) -> Error {
    Error::caused_by(ErrorKind::Connection, format!("cannot listen on {address}"), cause)
}

async fn bind_tcp(
    host: &str,
    port: u16,
    options: &SocketOptions,
) -> io::Result<(u16, Vec<TcpListener>)> {
    let mut addresses: Vec<_> = tokio::net::lookup_host((host, port)).await?.collect();
    addresses.sort_unstable();
    addresses.dedup();
    // A port that is free at the first address may be taken at the next.
    let tries = if port == 0 { PORT_TRIES } else { 0 };
    let is_taken = |error: &io::Error| error.kind() == io::ErrorKind::AddrInUse;
    (0..tries)
        .map(|_| bind_all(&addresses, options))
        .find(|bound| !bound.as_ref().is_err_and(is_taken))
        .unwrap_or_else(|| bind_all(&addresses, options))
}

/// Listens on one port at all the addresses that this host has, since clients pick any of a name's.
fn bind_all(
    addresses: &[SocketAddr],
    options: &SocketOptions,
) -> io::Result<(u16, Vec<TcpListener>)> {
    let listen = |local: SocketAddr| {
        let socket = socket_for(local)?;
        // A restarted server can bind at once. On Windows the option means something else.
        socket.set_reuseaddr(cfg!(unix))?;
        options.apply((&socket).into())?;
        socket.bind(local)?;
        socket.listen(BACKLOG)
    };
    let (mut port, mut listeners) = (None, Vec::new());
    let mut failure = io::Error::new(io::ErrorKind::NotFound, "the name has no address");
    for mut local in addresses.iter().copied() {
        local.set_port(port.unwrap_or(local.port()));
        match listen(local) {
            Ok(listener) => {
                port = Some(listener.local_addr()?.port());
                listeners.push(listener);
            }
            // Moving on would leave two servers behind one name.
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            Err(error) => failure = error,
        }
    }
    port.map(|port| (port, listeners)).ok_or(failure)
}

fn accept_tcp(listener: TcpListener, options: SocketOptions) -> Incoming {
    stream::poll_fn(move |cx| {
        listener.poll_accept(cx).map(|accepted| {
            Some(accepted.and_then(|(stream, peer)| {
                // A hook has set up the listener, from which this inherits, and ours must not undo that.
                if options.0.is_none() {
                    options.apply((&stream).into())?;
                }
                Ok((Box::new(stream) as Socket, Some(peer)))
            }))
        })
    })
    .boxed()
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::FileTypeExt;
    use std::path::{Path, PathBuf};

    use tokio::net::{UnixListener, UnixStream};

    use super::{Incoming, Socket, StreamExt, io, stream};

    /// Removes the socket's file with the listener.
    struct Bound(UnixListener, PathBuf);

    impl Drop for Bound {
        fn drop(&mut self) {
            // If it stays, the next server finds it stale.
            let _ = std::fs::remove_file(&self.1);
        }
    }

    pub(super) async fn bind(path: &Path) -> io::Result<Incoming> {
        if is_stale(path).await {
            std::fs::remove_file(path)?;
        }
        let bound = Bound(UnixListener::bind(path)?, path.to_owned());
        let accept = stream::poll_fn(move |cx| {
            let Bound(listener, _) = &bound;
            listener
                .poll_accept(cx)
                .map_ok(|(stream, _)| (Box::new(stream) as Socket, None))
                .map(Some)
        });
        Ok(accept.boxed())
    }

    /// Whether `path` is a socket that a dead server left behind.
    async fn is_stale(path: &Path) -> bool {
        std::fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
            && UnixStream::connect(path)
                .await
                .is_err_and(|e| e.kind() == io::ErrorKind::ConnectionRefused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_address_that_this_host_has_is_bound_on_one_port() {
        // The second is reserved for documentation, so no host has it.
        let addresses = ["127.0.0.1:0", "192.0.2.1:0", "127.0.0.2:0"].map(|it| it.parse().unwrap());
        let (port, listeners) = bind_all(&addresses, &SocketOptions::default()).unwrap();
        let bound: Vec<_> =
            listeners.iter().map(|it| it.local_addr().unwrap().to_string()).collect();
        assert_eq!(bound, [format!("127.0.0.1:{port}"), format!("127.0.0.2:{port}")]);

        let overlapping =
            [format!("127.0.0.3:{port}"), bound[1].clone()].map(|it| it.parse().unwrap());
        assert_eq!(
            bind_all(&overlapping, &SocketOptions::default()).unwrap_err().kind(),
            io::ErrorKind::AddrInUse
        );
    }
}
