//! Sockets for the rivals, with `TCP_NODELAY` like avro-ipc's.

use std::io;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// Connections inherit the listener's options.
pub(crate) fn listen() -> io::Result<TcpListener> {
    let socket = tuned()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    socket.listen(1024)
}

pub(crate) async fn connect(address: &str) -> io::Result<TcpStream> {
    tuned()?.connect(address.parse().map_err(io::Error::other)?).await
}

fn tuned() -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    Ok(socket)
}
