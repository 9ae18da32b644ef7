//! Whether a call that has waited in a server's layers may still start.

use tokio::time::Instant;

use crate::proto::server::{Costs, too_late};
use crate::telemetry::log_queue_delay;
use crate::{Error, Request, lock};

impl Request {
    fn costs(&self) -> Option<&Costs> {
        self.0.context.peer.as_ref()?.costs.as_deref()
    }

    /// The number of its message among those of all the server's protocols.
    #[inline]
    pub(crate) fn slot(&self) -> usize {
        self.0.pairing.place.first_slot.saturating_add(self.0.index)
    }

    /// When a server received the call, and its deadline, if it is one that may be shed.
    #[inline]
    pub(crate) fn time_span(&self) -> Option<(Instant, Instant)> {
        let context = &self.0.context;
        context.received_at.zip(context.deadline).filter(|_| !context.is_one_way)
    }

    /// When the call is refused if it is still in a queue. One without a deadline never is.
    pub(crate) fn latest_start(&self) -> Option<Instant> {
        self.costs()?.latest_start(self)
    }

    /// Checks that a call which may have waited in layers is not too late at `now`.
    pub(crate) fn check_in_time(&self, now: Instant) -> Result<(), Error> {
        let is_late = self.costs().is_some_and(|costs| costs.is_late_after_layers(self, now));
        if is_late { Err(too_late()) } else { Ok(()) }
    }

    /// Notes that a layer is ready for the call at last, unless that is too late.
    pub(crate) fn leave_queue(&self) -> Result<(), Error> {
        let now = Instant::now();
        self.check_in_time(now)?;
        self.0.context.call.get().iter().for_each(|it| lock(&it.shared).dequeued_at = Some(now));
        Ok(())
    }

    /// Notes that the call goes from the layers to its handler, unless it is too late.
    #[inline]
    pub(crate) fn enter_handler(&mut self) -> Result<(), Error> {
        let (Some(call), Some(_)) = (self.0.context.call.get(), self.0.context.received_at) else {
            return Ok(());
        };
        let now = Instant::now();
        self.check_in_time(now)?;
        log_queue_delay(self);
        let mut state = lock(&call.shared);
        (state.starts, state.started_at) = (state.starts.saturating_add(1), Some(now));
        drop(state);
        self.context_mut().is_in_handler = true;
        Ok(())
    }

    /// Notes that whoever holds this request has refused it. A handler thereby takes back its start.
    pub(crate) fn note_refusal(&self) {
        if let (true, Some(call)) = (self.0.context.is_in_handler, self.0.context.call.get()) {
            let mut state = lock(&call.shared);
            state.starts = state.starts.saturating_sub(1);
        }
    }
}
