//! A connection's answers on their way out, put back in order where the framing has no serials.

use std::collections::VecDeque;
use std::io;
use std::task::{Context, Poll, ready};

use avro_ipc::Limits;
use avro_ipc::wire::Answer;

use crate::framing::{Batch, Framing, Outbox};
use crate::socket::Socket;

/// With this much waiting to be written, no more calls are started.
const FULL: usize = 64 * 1024;

pub(super) struct Replies {
    framing: Framing,
    batch: Batch,
    outbox: Outbox,
    /// Answers that have been promised and are not yet in the batch.
    owed: usize,
    /// Without serials: a place for each of those, oldest first, and the number of the oldest.
    in_order: VecDeque<Option<Answer>>,
    oldest: u32,
    /// Whether nothing more can be written. Answers are then dropped.
    closed: bool,
}

impl Replies {
    pub(super) fn new(framing: Framing) -> Self {
        Self {
            framing,
            batch: Batch::default(),
            outbox: Outbox::default(),
            owed: 0,
            in_order: VecDeque::new(),
            oldest: 0,
            closed: false,
        }
    }

    #[inline]
    pub(super) fn owed(&self) -> usize {
        self.owed
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.batch.len() >= FULL
    }

    pub(super) fn has_batch(&self) -> bool {
        !self.batch.is_empty()
    }

    /// Whether everything promised has been written, or never can be.
    pub(super) fn is_settled(&self) -> bool {
        self.closed || (self.owed == 0 && self.batch.is_empty() && self.outbox.is_idle())
    }

    /// Promises an answer to the message that came with `serial`, and returns the serial to give it.
    #[inline]
    pub(super) fn promise(&mut self, serial: u32) -> u32 {
        self.owed += 1;
        if self.framing == Framing::Netty {
            return serial;
        }
        self.in_order.push_back(None);
        self.oldest.wrapping_add(self.in_order.len() as u32 - 1)
    }

    /// Keeps a promise. A silent answer needs none.
    #[inline]
    pub(super) fn push(&mut self, serial: u32, answer: Answer, limits: &Limits) {
        if answer.is_silent() {
            return;
        }
        if self.framing == Framing::Netty {
            return self.write(serial, &answer, limits);
        }
        self.in_order[serial.wrapping_sub(self.oldest) as usize] = Some(answer);
        while let Some(next) = self.in_order.front_mut().and_then(Option::take) {
            self.in_order.pop_front();
            self.oldest = self.oldest.wrapping_add(1);
            self.write(0, &next, limits);
        }
    }

    #[inline]
    fn write(&mut self, serial: u32, answer: &Answer, limits: &Limits) {
        self.owed -= 1;
        if !self.closed {
            self.framing.put(self.batch.encoder(), serial, |out| answer.write(out, limits));
        }
    }

    /// Ready once the kernel has every answer so far.
    pub(super) fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut Socket,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.outbox.poll_send(cx, socket))?;
            if self.batch.is_empty() {
                return Poll::Ready(Ok(()));
            }
            self.outbox.load(self.batch.take(self.framing));
        }
    }

    pub(super) fn close(&mut self) {
        self.closed = true;
        self.batch.take(self.framing);
        self.outbox = Outbox::default();
    }
}
