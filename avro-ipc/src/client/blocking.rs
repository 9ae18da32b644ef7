//! Waiting for a call on a thread that runs no async code.

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::{future, io};

use tokio::runtime::{Builder, Handle};
use tokio::task::coop;

use crate::{Error, ErrorKind, Metadata, lock};

/// `.wait()` in place of `.await`, for a program without async code or a runtime.
///
/// It works on a call of any client, and on `connect`, `close` and the other futures of this library.
/// Any number of threads may wait at once, on one client or on several. The first wait starts one
/// thread for the whole process, which keeps connections going between calls.
///
/// ```
/// use std::time::Duration;
///
/// use avro_ipc::{Channel, Wait};
///
/// #[avro_ipc::service]
/// trait Doubler {
///     async fn double(&self, n: i32) -> i32 {
///         2 * n
///     }
/// }
/// # impl Doubler for () {}
/// # let channel = Channel::in_memory(DoublerServer::new(()));
///
/// let client = DoublerClient::new(channel);
/// assert_eq!(client.double(21).timeout(Duration::from_secs(1)).wait()?, 42);
/// client.close().wait()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Wait: Future<Output: Fallible> + Sized {
    /// Blocks the thread until the future ends, and returns what `.await` would.
    ///
    /// # Errors
    /// In async code on tokio, where blocking would stall other tasks, it fails at once with
    /// [`ErrorKind::Invalid`] and sends nothing. It works in `spawn_blocking` and `block_in_place`.
    fn wait(self) -> Self::Output {
        match check_may_block().and_then(|()| background_runtime()) {
            Ok(runtime) => block_on(runtime, self),
            Err(error) => Fallible::failed(error.unsent()),
        }
    }
}

impl<F: Future<Output: Fallible>> Wait for F {}

/// The output of a future, if it can hold an [`Error`].
pub trait Fallible {
    fn failed(error: Error) -> Self;
}

impl<T, E: From<Error>> Fallible for Result<T, E> {
    fn failed(error: Error) -> Self {
        Err(error.into())
    }
}

impl<R: Fallible> Fallible for (R, Metadata) {
    fn failed(error: Error) -> Self {
        (R::failed(error), Metadata::new())
    }
}

fn check_may_block() -> Result<(), Error> {
    let runtime = Handle::try_current();
    if runtime.as_ref().is_err_and(|error| error.is_thread_local_destroyed()) {
        let text = "`wait` cannot run while its thread is ending, as in a thread-local's `Drop`";
        return Err(Error::new(ErrorKind::Invalid, text));
    }
    if runtime.is_ok() && has_finite_budget(MORE_THAN_ANY_BUDGET) {
        let text = "`wait` would block a thread that runs async tasks; \
                    use `.await` here, or call it in `tokio::task::spawn_blocking`";
        return Err(Error::new(ErrorKind::Invalid, text));
    }
    Ok(())
}

/// Tokio counts a task's budget in one byte.
const MORE_THAN_ANY_BUDGET: usize = 256;

/// Whether the coop budget runs out within `steps`. A runtime's handle is also current in `spawn_blocking`, so the handle
/// does not show whether a future is being polled. The budget does: only a polled future has a finite one.
fn has_finite_budget(steps: usize) -> bool {
    let cx = &mut Context::from_waker(Waker::noop());
    // Dropping this guard gives back all that was spent after it was taken.
    let Poll::Ready(_restore) = coop::poll_proceed(cx) else { return true };
    (0..steps).any(|_| coop::poll_proceed(cx).map(|step| step.made_progress()).is_pending())
}

/// The runtime that does the I/O and keeps the timers. It runs until the process ends, so that connections answer
/// their servers, and close in order, while no thread waits.
fn background_runtime() -> Result<&'static Handle, Error> {
    static RUNTIME: OnceLock<Handle> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let _only_starter = lock(&STARTING);
    let runtime = RUNTIME.get().cloned().map_or_else(start_runtime, Ok).map_err(|cause| {
        Error::caused_by(ErrorKind::Other, "cannot start the thread that serves `wait`", cause)
    })?;
    Ok(RUNTIME.get_or_init(|| runtime))
}

/// The new thread builds the runtime, because dropping one here, if the thread could not start, might panic.
fn start_runtime() -> io::Result<Handle> {
    let (report, started) = mpsc::channel();
    thread::Builder::new().name("avro-ipc".to_owned()).spawn(move || {
        match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = report.send(Ok(runtime.handle().clone()));
                runtime.block_on(future::pending())
            }
            Err(error) => drop(report.send(Err(error))),
        }
    })?;
    started.recv().map_err(io::Error::other)?
}

/// Unlike `Handle::block_on`, this cannot panic in a task that has turned its budget off.
fn block_on<F: Future>(runtime: &Handle, future: F) -> F::Output {
    let _entered = runtime.enter();
    let sleeper = Arc::new(Sleeper { thread: thread::current(), is_woken: AtomicBool::new(false) });
    let (waker, mut future) = (Waker::from(sleeper.clone()), pin!(future));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        while !sleeper.is_woken.swap(false, Acquire) {
            thread::park();
        }
    }
}

struct Sleeper {
    thread: Thread,
    /// Code inside the future may park the thread too, and so use up the `unpark`.
    is_woken: AtomicBool,
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Release);
        self.thread.unpark();
    }
}
