//! The I/O of one connection of a server.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll};

use avro_ipc::proto::server::ServerConnection;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::dispatcher::Dispatcher;
use crate::executor::{Timer, now};
use crate::history::{self, trace};
use crate::tcp::Socket;

pub(super) struct Driver {
    id: usize,
    socket: Socket,
    core: ServerConnection,
    dispatcher: Dispatcher,
    timer: Timer,
    is_reading: bool,
}

impl Driver {
    pub(super) fn new(
        id: usize,
        socket: Socket,
        core: ServerConnection,
        dispatcher: Dispatcher,
    ) -> Self {
        Self { id, socket, core, dispatcher, timer: Timer::default(), is_reading: true }
    }

    pub(super) async fn run(mut self, stop: &CancellationToken) {
        let mut stopped = pin!(stop.cancelled().fuse());
        poll_fn(|cx| {
            if stopped.as_mut().poll(cx).is_ready() {
                self.core.shut_down(now());
            }
            self.poll(cx)
        })
        .await;
        self.socket.shut_down();
    }

    fn poll(&mut self, cx: &Context<'_>) -> Poll<()> {
        loop {
            let wants_input = self.dispatcher.collect(&mut self.core, cx.waker());
            self.send(cx);
            if self.read(cx, wants_input).is_ready() {
                continue;
            }
            let wanted = self.core.advance(now(), || self.socket.probe());
            if self.core.is_finished() {
                return Poll::Ready(());
            }
            if self.core.is_half_closed() {
                self.socket.shut_down();
            }
            if self.timer.poll(cx, wanted).is_pending() {
                return Poll::Pending;
            }
        }
    }

    fn send(&mut self, cx: &Context<'_>) {
        while let Some(outbox) = self.core.outbox() {
            match self.socket.poll_send(cx, outbox, |_| {}) {
                Poll::Ready(Ok(())) => self.core.on_written(now()),
                Poll::Ready(Err(error)) => self.core.on_write_error(error, now()),
                Poll::Pending => break,
            }
        }
        self.dispatcher.set_backlog(self.core.backlog());
    }

    /// Ready if something was read, or the stream has just ended.
    fn read(&mut self, cx: &Context<'_>, wants_input: bool) -> Poll<()> {
        let size = self.core.read_size(wants_input, now());
        if std::mem::replace(&mut self.is_reading, size > 0) != (size > 0) {
            let change = if size > 0 { "resumes" } else { "pauses" };
            trace!("the server {change} reading connection {}", self.id);
        }
        if size == 0 {
            return Poll::Pending;
        }
        match self.socket.poll_read(cx, size) {
            Poll::Ready(Ok(Some(bytes))) => {
                self.core.on_received(&bytes, now(), |token, work| {
                    self.dispatcher.dispatch(token, work);
                });
            }
            Poll::Ready(ended) => {
                trace!("the server reads the end of connection {}: {ended:?}", self.id);
                self.is_reading = false;
                self.core.end_input(ended.err());
            }
            Poll::Pending => {
                self.core.on_caught_up();
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let ended = self.core.close();
        trace!("the server ends connection {}: {ended:?}", self.id);
        history::connection(self.id, |record| record.hung_up_at = self.socket.hung_up_at());
        self.dispatcher.close();
    }
}
