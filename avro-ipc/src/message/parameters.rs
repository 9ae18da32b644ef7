//! Decoding a request's parameters within its server's memory budget.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc_schema::Plan;

use super::{CallState, Part};
use crate::codec::{DataError, Decoder, MemoryMeter};
use crate::proto::memory::{Account, Charge, Usage};
use crate::proto::time::Recheck;
use crate::{Error, Request, Status, lock};

/// The memory for decoding that admission charges to every call, so that most need ask for none.
pub(crate) const PREPAID: usize = 1024;
/// After this long a wait, the handlers that hold the memory may be waiting for this very call.
const LONG_WAIT: Duration = Duration::from_secs(30);

impl Request {
    /// Decodes the parameters, by a plan if the client's protocol differs from ours. On a server it
    /// first waits for the memory, if the budget is spent.
    ///
    /// # Errors
    /// Fails if they are malformed, do not resolve or can never fit. The client is told why.
    #[inline]
    pub async fn read<P>(
        &mut self,
        parameters: impl Fn(&mut Decoder<'_>, Option<&Plan>) -> Result<P, DataError>,
    ) -> Result<P, Error> {
        let mut reserved = None;
        loop {
            let wanted = match self.try_read(&parameters, reserved)? {
                Ok(decoded) => return Ok(decoded),
                Err(wanted) => wanted,
            };
            reserved = Box::pin(self.reserve(wanted)).await?;
        }
    }

    /// Gives the parameters, or else the bytes that they are now known to take at least.
    #[inline]
    fn try_read<P>(
        &mut self,
        parameters: impl Fn(&mut Decoder<'_>, Option<&Plan>) -> Result<P, DataError>,
        reserved: Option<Charge>,
    ) -> Result<Result<P, usize>, Error> {
        let (bytes, pairing) = (self.0.payload.bytes(), &self.0.pairing);
        let plan = self.0.payload.plan(pairing, self.0.index, Part::Request);
        let Some(account) = self.account() else {
            let decoded = parameters(&mut pairing.decoder(&bytes), plan);
            return decoded.map(Ok).map_err(|error| self.unreadable(error));
        };
        let prepaid = PREPAID + reserved.as_ref().map_or(0, Charge::size);
        let meter = Meter { account, charge: Mutex::new(reserved), wanted: AtomicUsize::new(0) };
        let mut input = Decoder::new(&bytes, pairing.limits).metered(prepaid, &meter);
        let (decoded, used) = (parameters(&mut input, plan), input.memory_used());
        match (decoded, meter.wanted.into_inner(), meter.charge.into_inner()) {
            (Ok(decoded), _, Ok(Some(mut charge))) => {
                // A layer may have read the parameters too, and may still hold them.
                charge.set(used + self.0.charge.as_ref().map_or(0, |earlier| earlier.size()));
                self.parts_mut().charge = Some(Arc::new(charge));
                Ok(Ok(decoded))
            }
            (Ok(decoded), ..) => Ok(Ok(decoded)),
            (Err(error), 0, _) => Err(self.unreadable(error)),
            (Err(_), wanted, _) => Ok(Err(wanted)),
        }
    }

    /// Waits until memory for a try at decoding `wanted` bytes or more is reserved.
    async fn reserve(&self, wanted: usize) -> Result<Option<Charge>, Error> {
        let (Some(account), Some(call)) = (self.account(), self.0.context.call.get()) else {
            return Ok(None);
        };
        let never_fits = || {
            let what = format!("decoding the parameters of {:?}", self.message().name());
            account.budget().exhausted(&what)
        };
        let most = account.budget().limit().saturating_sub(self.size());
        if wanted > most {
            return Err(never_fits());
        }
        // Asking for more than is known to be needed keeps the number of tries logarithmic.
        let size = most.min(wanted + wanted / 2);
        let _blocked = Blocked::new(call, account.charge_for(Usage::Blocked, self.size().max(1)));
        let (mut recheck, mut waited) = (Recheck::default(), Duration::ZERO);
        loop {
            let has_waited_long = waited >= LONG_WAIT;
            if account.has_room(size) || account.may_overdraw_to_decode(size, has_waited_long) {
                return Ok(Some(account.charge_for(Usage::Running, size)));
            }
            let is_unwanted = !self.message().is_one_way()
                && (self.context().peer().gone().is_cancelled()
                    || self.context().remaining() == Some(Duration::ZERO));
            if is_unwanted || (has_waited_long && account.is_budget_deadlocked()) {
                return Err(never_fits().classed(Status::ResourceExhausted).unsent());
            }
            let pause = recheck.next_pause();
            tokio::time::sleep(pause).await;
            waited += pause;
        }
    }

    #[inline]
    fn account(&self) -> Option<&Arc<Account>> {
        self.0.context.peer.as_ref()?.account.as_ref()
    }

    #[cold]
    pub(super) fn unreadable(&self, error: DataError) -> Error {
        let error = self.data_error("cannot read the parameters", error).for_peer().unsent();
        // It is the caller who sent them, so this is no bug of the server's.
        match error.status() {
            Status::Internal => error.classed(Status::InvalidArgument),
            _ => error,
        }
    }
}

/// Charges a decoder's memory to an account, as far as that has room.
struct Meter<'a> {
    account: &'a Arc<Account>,
    charge: Mutex<Option<Charge>>,
    /// The size that the charge was refused, if it was.
    wanted: AtomicUsize,
}

impl MemoryMeter for Meter<'_> {
    fn grow(&self, bytes: usize) -> bool {
        let mut charge = lock(&self.charge);
        let charge = charge.get_or_insert_with(|| self.account.charge(Usage::Running));
        let (size, has_room) = (charge.size().saturating_add(bytes), self.account.has_room(bytes));
        if has_room {
            charge.set(size)
        } else {
            self.wanted.store(size, Relaxed)
        }
        has_room
    }
}

/// Marks a call as waiting for memory, which is no reason to start the next one before it.
struct Blocked<'a> {
    call: &'a CallState,
    _charge: Charge,
}

impl<'a> Blocked<'a> {
    fn new(call: &'a CallState, charge: Charge) -> Self {
        call.is_blocked.store(true, Relaxed);
        Self { call, _charge: charge }
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.call.is_blocked.store(false, Relaxed);
    }
}
