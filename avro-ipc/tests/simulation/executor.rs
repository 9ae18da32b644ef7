//! Runs one thread's tasks in a seeded order. Time moves only when all of them wait.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::time::Instant;

/// Far beyond the end of any scenario.
const HORIZON: Duration = Duration::from_secs(3600);
const MAX_POLLS: usize = 2_000_000;

struct Task {
    name: &'static str,
    future: Pin<Box<dyn Future<Output = ()>>>,
    waker: Waker,
}

struct Executor {
    start: Instant,
    now: Instant,
    tasks: Vec<Option<Task>>,
    ready: Arc<Mutex<Vec<usize>>>,
    timers: BTreeMap<(Instant, u64), Waker>,
    timers_set: u64,
    rng: fastrand::Rng,
}

thread_local!(static EXECUTOR: RefCell<Executor> = RefCell::new(Executor::new(0)));

impl Executor {
    fn new(seed: u64) -> Self {
        let start = Instant::now();
        Self {
            start,
            now: start,
            tasks: Vec::new(),
            ready: Arc::default(),
            timers: BTreeMap::new(),
            timers_set: 0,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    /// Takes any task that is ready, after moving on to the next timer if none is.
    fn next(&mut self) -> Option<(usize, Task)> {
        loop {
            let mut ready = self.ready.lock().unwrap();
            while !ready.is_empty() {
                let at = self.rng.usize(..ready.len());
                let index = ready.swap_remove(at);
                if let Some(task) = self.tasks[index].take() {
                    return Some((index, task));
                }
            }
            drop(ready);
            let (&(next, _), _) = self.timers.first_key_value()?;
            self.now = Some(next).filter(|next| *next < self.start + HORIZON)?;
            while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 == next)
            {
                timer.remove().wake();
            }
        }
    }
}

struct TaskWaker(usize, Arc<Mutex<Vec<usize>>>);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        let mut ready = self.1.lock().unwrap();
        if !ready.contains(&self.0) {
            ready.push(self.0);
        }
    }
}

pub(crate) fn begin(seed: u64) {
    EXECUTOR.set(Executor::new(seed));
}

pub(crate) fn spawn(name: &'static str, future: impl Future<Output = ()> + 'static) {
    EXECUTOR.with_borrow_mut(|executor| {
        let waker = Waker::from(Arc::new(TaskWaker(executor.tasks.len(), executor.ready.clone())));
        waker.wake_by_ref();
        executor.tasks.push(Some(Task { name, future: Box::pin(future), waker }));
    });
}

/// Runs until every task has ended, or names those that never will.
pub(crate) fn run() -> Result<(), String> {
    for _ in 0..MAX_POLLS {
        let Some((index, mut task)) = EXECUTOR.with_borrow_mut(Executor::next) else { break };
        if task.future.as_mut().poll(&mut Context::from_waker(&task.waker)).is_pending() {
            EXECUTOR.with_borrow_mut(|executor| executor.tasks[index] = Some(task));
        }
    }
    let left = EXECUTOR.with_borrow_mut(|executor| std::mem::take(&mut executor.tasks));
    let names: Vec<_> = left.iter().flatten().map(|task| task.name).collect();
    // Dropping them would record closes that never happened.
    left.into_iter().flatten().for_each(std::mem::forget);
    if names.is_empty() { Ok(()) } else { Err(format!("these tasks never end: {names:?}")) }
}

/// A number from 0 to 1, which the seed decides.
pub(crate) fn random() -> f64 {
    EXECUTOR.with_borrow_mut(|executor| executor.rng.f64())
}

pub(crate) fn now() -> Instant {
    EXECUTOR.with_borrow(|executor| executor.now)
}

/// The time since the run began.
pub(crate) fn elapsed() -> Duration {
    EXECUTOR.with_borrow(|executor| executor.now - executor.start)
}

/// The instant at `offset` from the run's beginning.
pub(crate) fn at(offset: Duration) -> Instant {
    EXECUTOR.with_borrow(|executor| executor.start + offset)
}

/// Wakes its task at the last time that it was given, and at no other.
#[derive(Default)]
pub(crate) struct Timer(Option<(Instant, u64)>);

impl Timer {
    pub(crate) fn poll(&mut self, cx: &Context<'_>, wanted: Option<Instant>) -> Poll<()> {
        EXECUTOR.with_borrow_mut(|executor| {
            if wanted.is_some_and(|wanted| wanted <= executor.now) {
                return Poll::Ready(());
            }
            if let Some(old) = self.0.take_if(|(set, _)| Some(*set) != wanted) {
                executor.timers.remove(&old);
            }
            if let Some(wanted) = wanted {
                executor.timers_set += 1;
                let key = *self.0.get_or_insert((wanted, executor.timers_set));
                executor.timers.insert(key, cx.waker().clone());
            }
            Poll::Pending
        })
    }
}

pub(crate) async fn sleep_until(deadline: Instant) {
    let mut timer = Timer::default();
    poll_fn(|cx| timer.poll(cx, Some(deadline))).await;
}

pub(crate) async fn sleep(duration: Duration) {
    sleep_until(now() + duration).await;
}

/// Runs `work`, and drops it if `deadline` comes first.
pub(crate) async fn until<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        output = work => Some(output),
        () = sleep_until(deadline) => None,
    }
}
