//! The I/O of one connection of a client.

use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use avro_ipc::proto::client::{ClientConnection, Phase};
use avro_ipc::proto::framing::{Deframer, Outbox, READ_SIZE};
use avro_ipc::proto::time::{StallTimer, earliest};
use avro_ipc::{Error, ErrorKind, Limits};
use tokio::time::Instant;

use super::connection::Connection;
use super::wiretap::Wiretap;
use crate::executor::{Timer, now};
use crate::history::{self, trace};
use crate::tcp::Socket;

/// How long replies are still read after a write has failed.
const LAST_READS: Duration = Duration::from_secs(1);

pub(super) struct Driver {
    connection: Rc<Connection>,
    socket: Socket,
    deframer: Deframer,
    wiretap: Wiretap,
    /// Times a message that has begun to arrive.
    stall: StallTimer,
    outbox: Outbox,
    write_failure: Option<(io::Error, Instant)>,
    timer: Timer,
    /// The phase, and whether the socket was full, as last traced.
    traced: (Phase, bool),
}

impl Driver {
    pub(super) fn new(
        connection: Rc<Connection>,
        socket: Socket,
        deframer: Deframer,
        wiretap: Wiretap,
        limits: &Limits,
    ) -> Self {
        Self {
            connection,
            socket,
            deframer,
            wiretap,
            stall: StallTimer::new(limits.stall_timeout),
            outbox: Outbox::default(),
            write_failure: None,
            timer: Timer::default(),
            traced: (Phase::Open, false),
        }
    }

    pub(super) async fn run(mut self) {
        let connection = self.connection.clone();
        poll_fn(|cx| {
            let core = &mut *connection.core.borrow_mut();
            if let Err(cause) = self.turn(cx, core) {
                let was_open = core.phase() == Phase::Open;
                history::connection(connection.id, |it| it.has_ended_unannounced = was_open);
                core.fail(&Error::caused_by(
                    ErrorKind::Connection,
                    "the connection was lost",
                    cause,
                ));
            }
            self.announce(cx, core);
            if core.phase() == Phase::Closed { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        self.socket.close_gently().await;
        let is_delivered = matches!(connection.core.borrow().delivery(), Some(Ok(())));
        if self.socket.probe().unacknowledged > 0 && is_delivered {
            self.socket.abort();
        }
    }

    fn turn(&mut self, cx: &Context<'_>, core: &mut ClientConnection) -> io::Result<()> {
        self.receive(cx, core)?;
        self.send(cx, core);
        if let Some((error, _)) = self.write_failure.take_if(|(_, until)| *until <= now()) {
            return Err(error);
        }
        let retry_at = self.write_failure.as_ref().map(|(_, until)| *until);
        while self
            .timer
            .poll(cx, earliest([core.timeout(), self.stall.deadline(), retry_at]))
            .is_ready()
        {
            core.on_timeout(now(), self.socket.taken(), self.socket.probe().unacknowledged == 0);
            self.stall.check(now(), "an incoming message")?;
        }
        if core.phase() == Phase::HalfClosed {
            self.socket.shut_down();
        }
        Ok(())
    }

    /// Wakes whoever the turn has given something to do.
    fn announce(&mut self, cx: &Context<'_>, core: &mut ClientConnection) {
        let mut wakers = Vec::new();
        core.take_wakers(&mut wakers);
        wakers.into_iter().for_each(Waker::wake);
        self.connection.driver.set(Some(cx.waker().clone()));
        if (core.needs_driver() || core.can_transmit()) && self.write_failure.is_none() {
            cx.waker().wake_by_ref();
        }
        if core.phase() > Phase::Draining && core.delivery().is_some() {
            self.connection.delivered.notify_waiters();
        }
        let state @ (phase, is_full) = (core.phase(), !self.outbox.is_empty());
        if std::mem::replace(&mut self.traced, state) != state {
            let socket = if is_full { ", and its socket is full" } else { "" };
            trace!("the client's connection {} is {phase:?}{socket}", self.connection.id);
        }
    }

    fn receive(&mut self, cx: &Context<'_>, core: &mut ClientConnection) -> io::Result<()> {
        while let Poll::Ready(read) = self.socket.poll_read(cx, READ_SIZE)? {
            self.deframer.feed(&read.ok_or(io::ErrorKind::UnexpectedEof)?, |frame| {
                self.stall.stop();
                core.on_frame(frame);
            })?;
            core.on_received(now());
            if core.phase() == Phase::Closed {
                return Ok(());
            }
        }
        if self.deframer.is_midway() {
            self.stall.observe(now(), self.deframer.received());
        }
        Ok(())
    }

    fn send(&mut self, cx: &Context<'_>, core: &mut ClientConnection) {
        while self.write_failure.is_none() {
            if self.outbox.is_empty() {
                self.outbox = core.transmit(now());
                if self.outbox.is_empty() {
                    return;
                }
            }
            match self.socket.poll_send(cx, &mut self.outbox, |bytes| self.wiretap.observe(bytes)) {
                Poll::Ready(Ok(())) => core.on_written(&mut self.outbox, now()),
                Poll::Ready(Err(error)) => {
                    core.retire();
                    self.write_failure = Some((error, now() + LAST_READS));
                }
                Poll::Pending => return core.on_blocked(&mut self.outbox, now()),
            }
        }
    }
}
