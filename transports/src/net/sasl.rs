//! The negotiation that opens Java's `SaslSocketServer` transport. Only ANONYMOUS is offered.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_util::io::poll_read_buf;

use crate::net::socket::Socket;
use avro_ipc::proto::framing::foreign;
use avro_ipc::proto::framing::invalid_data;

const START: u8 = 0;
const CONTINUE: u8 = 1;
const FAIL: u8 = 2;
const COMPLETE: u8 = 3;
const ANONYMOUS: &[u8] = b"ANONYMOUS";
/// RFC 4422's bound on the name of a mechanism.
const MAX_MECHANISM: u32 = 20;
const MAX_PAYLOAD: u32 = 64 * 1024;
/// A status, and the length of the payload.
const HEADER: usize = 5;
/// How long a client without a call waits for the server's answer. A server may keep that answer
/// for its first reply, so silence is no error.
const EARLY_ANSWER: Duration = Duration::from_millis(500);

tokio::task_local! {
    /// Set while a connection is opened ahead of any call.
    static IS_AHEAD_OF_CALLS: ();
}

/// Runs `connect`, which has no request to send, so that it fails if the server refuses at once.
pub(crate) fn ahead_of_calls<F: Future>(connect: F) -> impl Future<Output = F::Output> {
    IS_AHEAD_OF_CALLS.scope((), connect)
}

/// Sends START, and gives a socket that takes requests at once. Its first read takes the server's
/// answer off the front, and fails if that is a refusal. `limit` is `Limits::handshake_timeout`.
pub(crate) async fn initiate(mut socket: Socket, limit: Duration) -> io::Result<Socket> {
    // The payload is a free trace string. Java sends the user's login name; we keep that private.
    send(&mut socket, START, &[ANONYMOUS, b"avro-ipc"]).await?;
    let mut started = Started { socket, answer: Some(Vec::new()) };
    if IS_AHEAD_OF_CALLS.try_get().is_ok() {
        let answer = poll_fn(|cx| started.poll_answer(cx));
        tokio::time::timeout(EARLY_ANSWER.min(limit / 2), answer).await.unwrap_or(Ok(()))?;
    }
    Ok(Box::new(started))
}

/// A client's socket after START.
struct Started {
    socket: Socket,
    /// What has come of the server's answer, until that is known to be COMPLETE.
    answer: Option<Vec<u8>>,
}

impl Started {
    #[inline]
    fn poll_answer(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(answer) = &mut self.answer {
            let wanted = bytes_wanted(answer)?;
            if wanted == 0 {
                self.answer = None;
                break;
            }
            answer.reserve(wanted);
            let socket = Pin::new(&mut self.socket);
            if ready!(poll_read_buf(socket, cx, &mut answer.limit(wanted)))? == 0 {
                return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// How many bytes to read behind this beginning of a server's answer. Zero if it is a whole COMPLETE.
fn bytes_wanted(answer: &[u8]) -> io::Result<usize> {
    match *answer {
        [] => Ok(1),
        [status @ (COMPLETE | FAIL), a, b, c, d, ref payload @ ..] => {
            let size = check_size(u32::from_be_bytes([a, b, c, d]), MAX_PAYLOAD)?;
            if status == FAIL && payload.len() == size {
                let reason = String::from_utf8_lossy(payload);
                let text = format!("the server refused SASL ANONYMOUS: {reason}");
                return Err(io::Error::other(text));
            }
            Ok(size - payload.len())
        }
        [COMPLETE | FAIL, ..] => Ok(HEADER - answer.len()),
        [_] => Ok(foreign::SAMPLE - 1),
        [CONTINUE, 0, ..] => {
            Err(io::Error::other("the server sent a SASL challenge, which ANONYMOUS cannot answer"))
        }
        _ => Err(foreign::error(answer)),
    }
}

impl AsyncRead for Started {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_answer(cx))?;
        Pin::new(&mut self.socket).poll_read(cx, buf)
    }
}

impl AsyncWrite for Started {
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

/// Fails with `InvalidData` if the client does not speak SASL at all.
pub(crate) async fn accept(socket: &mut Socket) -> io::Result<()> {
    if socket.read_u8().await? != START {
        return Err(invalid_data("the client did not begin with SASL"));
    }
    let mechanism = read_field(socket, MAX_MECHANISM).await?;
    if mechanism.is_empty() {
        return Err(invalid_data("the client named no SASL mechanism"));
    }
    read_field(socket, MAX_PAYLOAD).await?;
    if mechanism.eq_ignore_ascii_case(ANONYMOUS) {
        // Java's client waits for this before its first request.
        return send(socket, COMPLETE, &[b""]).await;
    }
    let refusal =
        format!("Wrong mechanism: {}; only ANONYMOUS is supported", mechanism.escape_ascii());
    send(socket, FAIL, &[refusal.as_bytes()]).await?;
    Err(io::Error::other(refusal))
}

async fn send(socket: &mut Socket, status: u8, fields: &[&[u8]]) -> io::Result<()> {
    let mut frame = vec![status];
    for field in fields {
        frame.extend((field.len() as u32).to_be_bytes());
        frame.extend(*field);
    }
    socket.write_all(&frame).await?;
    socket.flush().await
}

async fn read_field(socket: &mut Socket, limit: u32) -> io::Result<Vec<u8>> {
    let mut field = vec![0; check_size(socket.read_u32().await?, limit)?];
    socket.read_exact(&mut field).await?;
    Ok(field)
}

fn check_size(size: u32, limit: u32) -> io::Result<usize> {
    if size > limit {
        return Err(invalid_data(format!(
            "a SASL field of {size} bytes is over the limit of {limit}"
        )));
    }
    Ok(size as usize)
}
