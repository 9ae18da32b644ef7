//! A TCP proxy that is slow and far away, and holds all that it has taken, as real ones do.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep, sleep_until};

/// Passes bytes on at `rate` a second and `delay` late, until `from` ends.
pub async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    rate: u32,
    delay: Duration,
) -> io::Result<()> {
    let (taken, mut on_the_way) = unbounded_channel();
    let take = async move {
        loop {
            let mut piece = Vec::with_capacity(8192);
            let size = from.read_buf(&mut piece).await?;
            let _ = taken.send((Instant::now() + delay, piece));
            if size == 0 {
                return io::Result::Ok(());
            }
        }
    };
    let deliver = async {
        while let Some((due, piece)) = on_the_way.recv().await {
            sleep_until(due).await;
            sleep(Duration::from_secs(piece.len() as u64) / rate).await;
            to.write_all(&piece).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(take, deliver).map(drop)
}

/// The address of a proxy for `server`. A reset on either side destroys what it holds.
pub async fn before(server: String, rate: u32, delay: Duration) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let (mut client, _) = listener.accept().await.unwrap();
            let Ok(mut server) = TcpStream::connect(&server).await else { return };
            tokio::spawn(async move {
                let ((from_client, to_client), (from_server, to_server)) =
                    (client.split(), server.split());
                tokio::try_join!(
                    carry(from_client, to_server, rate, delay),
                    carry(from_server, to_client, rate, delay)
                )
            });
        }
    });
    address
}
