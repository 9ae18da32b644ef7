//! A connection's answers on their way out, put back in order where replies are matched by order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Answer, Backlog, Token};
use crate::Limits;
use crate::proto::framing::{Batch, Format, Matching, Outbox};
use crate::proto::memory::{Account, Charge, Usage};

#[derive(Debug)]
pub(super) struct Replies {
    format: Format,
    batch: Batch,
    pub(super) outbox: Outbox,
    /// Answers that have been promised and are not yet in the batch.
    owed: usize,
    /// Where replies go in order: a place for each of those, oldest first, and the oldest's token.
    in_order: VecDeque<Option<Answer>>,
    oldest: u32,
    /// The number and the bytes of the answers that wait there for an earlier one.
    held: (usize, usize),
    charge: Charge,
    /// Whether nothing more can be written. Answers are then dropped.
    is_closed: bool,
}

impl Replies {
    pub(super) fn new(format: Format, account: &Arc<Account>) -> Self {
        Self {
            format,
            batch: Batch::default(),
            outbox: Outbox::default(),
            owed: 0,
            in_order: VecDeque::new(),
            oldest: 0,
            held: (0, 0),
            charge: account.charge(Usage::Replies),
            is_closed: false,
        }
    }

    #[inline]
    pub(super) fn backlog(&self) -> Backlog {
        let awaited = (self.held.0 > 0).then_some(Token(self.oldest));
        Backlog { unsent: self.batch.len() + self.outbox.len(), awaited }
    }

    /// How many answers wait for an earlier one.
    #[inline]
    pub(super) fn held(&self) -> usize {
        self.held.0
    }

    #[inline]
    pub(super) fn owed(&self) -> usize {
        self.owed
    }

    pub(super) fn has_batch(&self) -> bool {
        !self.batch.is_empty()
    }

    /// Whether everything promised has been written, or never can be.
    pub(super) fn is_settled(&self) -> bool {
        self.is_closed || (self.owed == 0 && self.batch.is_empty() && self.outbox.is_empty())
    }

    /// Promises an answer to the message that came with `serial`.
    #[inline]
    pub(super) fn promise(&mut self, serial: u32) -> Token {
        self.owed += 1;
        if self.format.matching == Matching::BySerial || self.is_closed {
            return Token(serial);
        }
        self.in_order.push_back(None);
        Token(self.oldest.wrapping_add(self.in_order.len() as u32 - 1))
    }

    /// Keeps a promise.
    #[inline]
    pub(super) fn push(&mut self, Token(number): Token, answer: Answer, limits: &Limits) {
        if self.is_closed {
            return;
        }
        if self.format.matching == Matching::BySerial {
            self.write(number, &answer, limits);
        } else {
            self.held = (self.held.0 + 1, self.held.1 + answer.size());
            self.in_order[number.wrapping_sub(self.oldest) as usize] = Some(answer);
            while let Some(next) = self.in_order.front_mut().and_then(Option::take) {
                self.in_order.pop_front();
                self.oldest = self.oldest.wrapping_add(1);
                self.held = (self.held.0 - 1, self.held.1 - next.size());
                self.write(0, &next, limits);
            }
        }
        self.update_charge();
    }

    #[inline]
    fn write(&mut self, serial: u32, answer: &Answer, limits: &Limits) {
        self.owed -= 1;
        self.format.framing.frame(self.batch.encoder(), serial, |out| answer.write(out, limits));
    }

    /// Adds a message that answers no call.
    pub(super) fn notify(&mut self, notice: &[u8]) {
        if !self.is_closed {
            self.format.framing.frame(self.batch.encoder(), 0, |out| out.raw(notice));
        }
    }

    /// Replaces the outbox, which has been written, by the answers gathered since.
    pub(super) fn load_outbox(&mut self) {
        self.outbox =
            if self.batch.is_empty() { Outbox::default() } else { self.batch.take().into() };
        self.update_charge();
    }

    pub(super) fn close(&mut self) {
        (self.is_closed, self.held, self.in_order) = (true, (0, 0), VecDeque::new());
        self.batch.take();
        self.load_outbox();
    }

    #[inline]
    fn update_charge(&mut self) {
        self.charge.set(self.batch.len() + self.outbox.len() + self.held.1);
    }
}
