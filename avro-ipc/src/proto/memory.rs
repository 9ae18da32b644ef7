//! The budget for all the memory that peers can make one server, or one channel, hold.
//!
//! Each connection has an [`Account`], and each thing that it holds has a [`Charge`]. An account
//! may grow while it holds less than twice what is still free. So however many connections are
//! heavy, they stop with some memory left, and lighter ones go on. Switches share their packet
//! buffers by this rule, under the name of dynamic thresholds.
//!
//! Connections that each hold half a message would wait for one another for ever. So one at a time
//! may overdraw its share to finish its message, and room for the largest message is kept for that.
//!
//! Nothing signals that memory has come free: whoever waits looks again after a pause.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, ErrorKind, Limits};

/// Charges are rounded up to this, so that most small changes touch no shared counter.
const GRAIN: usize = 4096;
/// An account this light goes on when the budget is spent, sharing a reserve of a sixth more.
const LIGHT: usize = 256 * 1024;
/// What is nearly nothing: a few small calls.
const TRIFLE: usize = 4 * GRAIN;
/// The most memory that a message needs whose bytes all fit in the window of an HTTP/2 stream.
const ONE_WINDOW: usize = 4 << 20;

/// What memory is held for, which decides what will free it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// Part of a message. It is freed only after more memory has been given.
    Arriving,
    /// The same, for the one message that may overdraw its share.
    Overdraft,
    /// Whole messages that wait their turn.
    Queued,
    /// Calls that have started, with their decoded parameters, and replies not yet picked up.
    Running,
    /// The part of `Running` whose calls wait for memory to decode into. It is not counted twice.
    Blocked,
    /// Replies that the peer has yet to take.
    Replies,
    /// Protocols, plans and buffers, which stay for as long as their connections.
    Connections,
}

#[derive(Debug, Default)]
struct Totals([AtomicUsize; 7]);

impl Totals {
    #[inline]
    fn of(&self, usage: Usage) -> usize {
        self.0[usage as usize].load(Relaxed)
    }

    fn incoming(&self) -> usize {
        self.of(Usage::Arriving) + self.of(Usage::Queued)
    }

    /// What handlers will free without being given more.
    fn working(&self) -> usize {
        self.of(Usage::Running).saturating_sub(self.of(Usage::Blocked))
    }

    fn requests(&self) -> usize {
        self.incoming() + self.of(Usage::Running)
    }
}

/// The memory that all the peers of one server or channel share.
#[derive(Debug)]
pub struct MemoryBudget {
    limit: usize,
    /// The largest message that can ever be received, and the setting that says so.
    largest_message: (usize, &'static str),
    max_unfinished: usize,
    /// What messages that have not started share with `Usage::Connections`. The rest of the budget
    /// is for an overdraft, and for decoding.
    max_incoming: usize,
    totals: Totals,
    /// The address of the account that has the overdraft, or zero.
    overdrawn_by: AtomicUsize,
}

impl MemoryBudget {
    /// A budget of `Limits::max_memory`.
    pub fn new(limits: &Limits) -> Arc<Self> {
        // The cap keeps sums from overflowing.
        let limit = limits.max_memory.min(usize::MAX / 8);
        let bounds = [
            (limits.max_message_size, "Limits::max_message_size"),
            (limits.max_unfinished_bytes, "Limits::max_unfinished_bytes"),
            (limit / 2, "half of Limits::max_memory"),
        ];
        let largest_message = bounds.into_iter().min_by_key(|(size, _)| *size).unwrap_or(bounds[0]);
        Arc::new(Self {
            limit,
            largest_message,
            max_unfinished: limits.max_unfinished_bytes.min(usize::MAX / 8),
            max_incoming: limit - largest_message.0 - limit / 16,
            totals: Totals::default(),
            overdrawn_by: AtomicUsize::new(0),
        })
    }

    /// An account for one more connection.
    pub fn account(self: &Arc<Self>) -> Arc<Account> {
        Arc::new(Account { budget: self.clone(), held: Totals::default() })
    }

    /// The size of the budget in bytes.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The bytes that are charged now.
    pub fn used(&self) -> usize {
        self.shared() + self.totals.of(Usage::Overdraft)
    }

    fn shared(&self) -> usize {
        self.totals.requests() + self.totals.of(Usage::Replies) + self.totals.of(Usage::Connections)
    }

    fn free(&self) -> usize {
        self.limit.saturating_sub(self.shared())
    }

    /// What is free, with the reserve for light accounts.
    fn reserve(&self) -> usize {
        self.ceiling().saturating_sub(self.shared())
    }

    fn admits_light(&self, held: usize, more: usize) -> bool {
        held.saturating_add(more) <= LIGHT && is_fair(held, more, self.reserve())
    }

    /// Whether `size` more bytes would leave some of the budget for light connections.
    fn can_spare(&self, size: usize) -> bool {
        size <= self.free().saturating_sub(self.limit / 32)
    }

    fn ceiling(&self) -> usize {
        self.limit + self.limit / 6
    }

    /// The largest message that can ever be received, and the setting that says so.
    pub(crate) fn largest_message(&self, limits: &Limits) -> (usize, &'static str) {
        if limits.max_message_size < self.largest_message.0 {
            return (limits.max_message_size, "Limits::max_message_size");
        }
        self.largest_message
    }

    /// Whether `size` more bytes may be held for as long as a connection lasts.
    ///
    /// Nobody can wait for such memory to come free, so it has a share of its own, of which large
    /// requests leave some for small ones.
    pub fn has_room_to_keep(&self, size: usize) -> bool {
        let free = (self.limit / 2).saturating_sub(self.totals.of(Usage::Connections));
        // An ordinary protocol gets in even when the budget is spent.
        let spare = if size <= LIGHT {
            self.reserve().saturating_sub(self.limit / 32)
        } else {
            self.free()
        };
        let free = free.min(spare);
        size <= free.saturating_sub(size)
    }

    /// The error for something that the budget has no room for.
    #[cold]
    pub fn exhausted(&self, what: &str) -> Error {
        let limit = self.limit;
        let text =
            format!("{what} does not fit in the limit of {limit} bytes (Limits::max_memory)");
        Error::new(ErrorKind::TooLarge, text).for_peer()
    }
}

/// Whether a holder of `held` bytes may take `more` of those that are `free`.
fn is_fair(held: usize, more: usize, free: usize) -> bool {
    held.saturating_add(more) <= 2 * free.saturating_sub(more)
}

/// What one connection holds of a [`MemoryBudget`].
#[derive(Debug)]
pub struct Account {
    budget: Arc<MemoryBudget>,
    held: Totals,
}

impl Account {
    /// The budget that this account draws on.
    pub fn budget(&self) -> &Arc<MemoryBudget> {
        &self.budget
    }

    /// An empty charge to this account.
    pub fn charge(self: &Arc<Self>, usage: Usage) -> Charge {
        Charge { account: self.clone(), usage, size: 0 }
    }

    /// A charge for `size` bytes that are already allocated.
    pub fn charge_for(self: &Arc<Self>, usage: Usage, size: usize) -> Charge {
        let mut charge = self.charge(usage);
        charge.set(size);
        charge
    }

    /// Whether requests may take `more` bytes.
    pub fn has_room(&self, more: usize) -> bool {
        let held = self.held.requests();
        is_fair(held, more, self.budget.free()) || self.budget.admits_light(held, more)
    }

    /// Whether messages that have not yet started may take `more` bytes. They cannot have the whole
    /// budget, since some of it is needed to finish and to decode them.
    pub fn has_room_to_receive(&self, more: usize) -> bool {
        let MemoryBudget { max_unfinished, max_incoming, totals, .. } = &*self.budget;
        let (held, all) = (self.held.incoming(), totals.incoming());
        let wanted = held.saturating_add(more);
        let share = match wanted {
            0..=TRIFLE => return self.has_room(more),
            _ if wanted <= LIGHT => *max_unfinished,
            _ => max_incoming.saturating_sub(totals.of(Usage::Connections)).min(*max_unfinished),
        };
        self.has_room(more) && is_fair(held, more, share.saturating_sub(all))
    }

    /// Whether a handler may go on to make a reply of about `expected` bytes.
    ///
    /// Replies always have a small share, since requests wait for them to be made.
    #[inline]
    pub fn has_room_for_reply(&self, expected: usize) -> bool {
        let held = self.held.of(Usage::Replies);
        if held + expected <= GRAIN {
            return true;
        }
        let all = self.budget.totals.of(Usage::Replies);
        let free = self.budget.free().max((self.budget.limit / 16).saturating_sub(all));
        is_fair(held, expected, free)
            || self.budget.admits_light(held, expected)
            || (held == 0 && all <= self.budget.limit / 16)
    }

    /// Whether a call may take `size` bytes to decode into, although that is not fair to others.
    ///
    /// It may if no handler is about to free memory. Once it `has_waited_long` it may also take what
    /// the budget can spare, since the handlers may themselves be waiting for this call.
    pub(crate) fn may_overdraw_to_decode(&self, size: usize, has_waited_long: bool) -> bool {
        let budget = &self.budget;
        let is_idle = self.is_idle() && budget.totals.working() <= budget.limit / 8;
        (is_idle && budget.used().saturating_add(size) <= budget.ceiling())
            || (has_waited_long && budget.can_spare(size))
    }

    /// Whether one of the connection's calls waits for memory to decode into.
    pub(crate) fn is_blocked(&self) -> bool {
        self.held.of(Usage::Blocked) > 0
    }

    /// Whether nearly all the memory in use belongs to calls that wait for more.
    pub(crate) fn is_budget_deadlocked(&self) -> bool {
        let MemoryBudget { totals, limit, .. } = &*self.budget;
        totals.working() + totals.of(Usage::Replies) <= limit / 64
    }

    fn is_idle(&self) -> bool {
        self.held.working() <= (self.budget.limit / 64).max(TRIFLE)
    }

    fn change(&self, usage: Usage, from: usize, to: usize) {
        for totals in [&self.held, &self.budget.totals] {
            // Atomic addition wraps, so this also subtracts.
            totals.0[usage as usize].fetch_add(to.wrapping_sub(from), Relaxed);
        }
    }
}

/// Bytes that an [`Account`] holds, until this is dropped.
#[derive(Debug)]
pub struct Charge {
    account: Arc<Account>,
    usage: Usage,
    size: usize,
}

impl Charge {
    /// The account that is charged.
    pub fn account(&self) -> &Arc<Account> {
        &self.account
    }

    /// The bytes that are charged.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Makes the charge `size` bytes, whether or not the budget has room.
    #[inline]
    pub fn set(&mut self, size: usize) {
        let size = size.next_multiple_of(GRAIN);
        if size != self.size {
            self.account.change(self.usage, std::mem::replace(&mut self.size, size), size);
        }
    }

    /// Whether an arriving message may grow by `more` bytes, although that is not fair to others.
    pub(crate) fn overdraw(&mut self, more: usize) -> bool {
        if self.usage == Usage::Overdraft {
            return true;
        }
        let (account, budget) = (&self.account, &self.account.budget);
        let own = Arc::as_ptr(account).addr();
        if budget.overdrawn_by.load(Relaxed) == own {
            // The streams of an HTTP/2 connection share a window, so the message that has the
            // overdraft gets no bytes unless the small ones that fill that window are taken out.
            return self.size + more <= ONE_WINDOW
                && budget.totals.incoming() + more
                    <= budget.max_incoming.min(budget.max_unfinished) + budget.limit / 32
                && budget.can_spare(more);
        }
        let rest = budget.largest_message.0.saturating_sub(self.size);
        let passing = budget.totals.of(Usage::Queued) + budget.totals.of(Usage::Running);
        // If next to nothing will come free, waiting would be for ever.
        let allowed = account.is_idle()
            && (budget.can_spare(rest) || passing <= budget.limit / 64)
            && budget.overdrawn_by.compare_exchange(0, own, Relaxed, Relaxed).is_ok();
        if allowed {
            account.change(Usage::Overdraft, 0, self.size);
            account.change(std::mem::replace(&mut self.usage, Usage::Overdraft), self.size, 0);
        }
        allowed
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
        if self.usage == Usage::Overdraft {
            self.account.budget.overdrawn_by.store(0, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// Has `count` connections take a mebibyte each in turn, until none may.
    fn fill(budget: &Arc<MemoryBudget>, count: usize) -> Vec<Charge> {
        let mut charges: Vec<_> =
            (0..count).map(|_| budget.account().charge(Usage::Arriving)).collect();
        let grow = |charge: &mut Charge| {
            let has_room = charge.account().has_room_to_receive(MIB);
            charge.set(charge.size() + if has_room { MIB } else { 0 });
            usize::from(has_room)
        };
        while charges.iter_mut().map(grow).sum::<usize>() > 0 {}
        charges
    }

    #[test]
    fn heavy_connections_stop_within_the_budget_and_leave_room_for_light_ones() {
        for count in [1, 2, 30, 4000] {
            let budget = MemoryBudget::new(&Limits::default());
            let charges = fill(&budget, count);
            assert!((512 * MIB..1024 * MIB).contains(&budget.used()), "{count} connections");
            assert!(budget.account().has_room_to_receive(MIB / 4), "{count} connections");
            drop(charges);
            assert_eq!(budget.used(), 0);
        }
    }

    #[test]
    fn one_connection_at_a_time_overdraws() {
        let budget = MemoryBudget::new(&Limits::default());
        let mut charges = fill(&budget, 30);
        assert_eq!(charges.iter_mut().map(|c| usize::from(c.overdraw(MIB))).sum::<usize>(), 1);
        charges.remove(0);
        assert!(charges[5].overdraw(MIB) && !charges[6].overdraw(MIB));
    }
}
