//! Turns yaq clients away from the ports of other transports, in words that they can show.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use avro_ipc::proto::yaq::{STRANGER_SAMPLE, turn_away};
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};

use super::address::{Address, Wire};
use super::socket::Socket;

/// Wraps a socket that a server has accepted at `address`.
pub(super) fn guard(socket: Socket, address: &Address) -> Socket {
    let guarded = |socket| Guard { socket, state: State::Unread(address.transport()) };
    match address.wire {
        Wire::Yaq => socket,
        // SASL begins by reading a single byte. Larger reads go straight past the buffer.
        Wire::Sasl => Box::new(BufReader::with_capacity(STRANGER_SAMPLE, guarded(socket))),
        _ => Box::new(guarded(socket)),
    }
}

struct Guard {
    socket: Socket,
    state: State,
}

enum State {
    /// Nothing has come yet to a port of this transport.
    Unread(String),
    Passing,
    /// The client speaks yaq, and this is left to tell it.
    Refusing(Vec<u8>),
}

impl AsyncRead for Guard {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { socket, state } = self.get_mut();
        let (mut socket, start) = (Pin::new(socket), buf.filled().len());
        loop {
            match state {
                State::Passing => return socket.poll_read(cx, buf),
                State::Unread(transport) => {
                    ready!(socket.as_mut().poll_read(cx, buf))?;
                    let Some(notice) = turn_away(&buf.filled()[start..], transport) else {
                        *state = State::Passing;
                        return Poll::Ready(Ok(()));
                    };
                    *state = State::Refusing(notice);
                }
                State::Refusing(notice) if !notice.is_empty() => {
                    match ready!(socket.as_mut().poll_write(cx, notice))? {
                        0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                        count => drop(notice.drain(..count)),
                    }
                }
                // yaqc still has its call to write, and would take a reset as a reason to reconnect.
                State::Refusing(_) => {
                    ready!(socket.as_mut().poll_read(cx, buf))?;
                    if buf.filled().len() == start {
                        let text = "the peer seems to speak yaq (yaq://)";
                        return Poll::Ready(Err(io::Error::other(text)));
                    }
                }
            }
            buf.set_filled(start);
        }
    }
}

impl AsyncWrite for Guard {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
