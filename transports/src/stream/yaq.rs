//! The sockets of `yaq://`, which look like those of `socket://` from above. What yaq does
//! differently is in [`avro_ipc::proto::yaq`].

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use avro_ipc::proto::yaq::{Service, Translator};
use avro_ipc::{Error, Limits, Responder};
use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::io::poll_send;
use crate::net::socket::Socket;
use crate::settings::invalid;

/// What a server's `yaq://` ports offer.
pub(crate) fn service(responder: &Responder, limits: Limits) -> Result<Arc<Service>, Error> {
    if responder.protocols().len() > 1 {
        return Err(invalid(
            "yaq:// cannot serve a router's services, since its clients name none",
        ));
    }
    Service::new(responder.protocol(), limits).map(Arc::new)
}

pub(crate) fn translate(socket: Socket, translator: Translator) -> Socket {
    Box::new(Translated { socket, translator, received: Bytes::new(), failure: None })
}

struct Translated {
    socket: Socket,
    translator: Translator,
    /// What has been translated and not yet read.
    received: Bytes,
    /// Why nothing follows `received`.
    failure: Option<io::Error>,
}

impl Translated {
    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(outbox) = self.translator.outbox() {
            ready!(poll_send(cx, &mut self.socket, outbox))?;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Translated {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.received.is_empty() {
            if let Some(failure) = this.failure.take() {
                return Poll::Ready(Err(failure));
            }
            if this.translator.is_negotiating() {
                ready!(this.poll_drain(cx))?;
            }
            let start = buf.filled().len();
            ready!(Pin::new(&mut this.socket).poll_read(cx, buf))?;
            let (arrived, mut translated) = (&buf.filled()[start..], Vec::new());
            if arrived.is_empty() {
                return Poll::Ready(Ok(()));
            }
            this.failure = this.translator.receive(arrived, &mut translated).err();
            this.received = translated.into();
            buf.set_filled(start);
        }
        let count = this.received.len().min(buf.remaining());
        buf.put_slice(&this.received[..count]);
        this.received.advance(count);
        if this.received.is_empty() {
            // An idle connection holds no buffer.
            this.received = Bytes::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Translated {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_drain(cx))?;
        Poll::Ready(self.translator.send(buf))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_drain(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(cx))?;
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
