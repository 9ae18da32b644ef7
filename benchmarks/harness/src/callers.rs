//! The load generator that every Rust client runs under: spawned tasks that call in a loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use tokio::runtime::Runtime;

use crate::round::{Round, RoundSettings, Rounds};
use crate::workload::{Message, Rpc, Scenario, Twist};
use crate::{open_loop, sample};

/// How long callers that wait for their replies run, to find a server's capacity.
const CAPACITY_ROUND: Duration = Duration::from_millis(200);

/// A client of the shop service, with the messages that its workloads need.
pub trait Client: Send + Sized + 'static {
    /// This system's type for an order.
    type Order: Echoed;

    /// Opens a connection.
    fn connect(rpc: Rpc, url: &str) -> impl Future<Output = Result<Self>> + Send;

    /// Another handle on the same connection, unless it carries one call at a time.
    fn share(&self) -> Option<Self>;

    /// Fetches a user and checks it.
    fn get(&mut self, _: i64) -> impl Future<Output = Result<()>> + Send {
        async { bail!("this system has no `get`") }
    }

    /// Fetches a user, and says whether the call succeeded. Only a wrong reply is an error.
    fn try_get(&mut self, _: i64, _: Terms) -> impl Future<Output = Result<bool>> + Send {
        async { bail!("this system has no timeouts") }
    }

    /// Fetches a cart, with a trace context, and checks it.
    fn cart(&mut self, _: i64) -> impl Future<Output = Result<()>> + Send {
        async { bail!("this system has no `cart`") }
    }

    /// Has an order echoed.
    fn order(&mut self, _: Self::Order) -> impl Future<Output = Result<Self::Order>> + Send {
        async { bail!("this system has no `order`") }
    }

    /// Has bytes echoed.
    fn blob(&mut self, _: &Bytes) -> impl Future<Output = Result<Bytes>> + Send {
        async { bail!("this system has no `blob`") }
    }

    /// Sends a one-way message.
    fn note(&mut self, _: i64) -> impl Future<Output = Result<()>> + Send {
        async { bail!("this system has no `note`") }
    }

    /// Asks how many notes the server has handled since it was last asked.
    fn take_notes(&mut self) -> impl Future<Output = Result<u64>> + Send {
        async { bail!("this system has no `note`") }
    }
}

/// How a call is made.
#[derive(Clone, Copy)]
pub struct Terms {
    /// How long the caller waits. The server is told, in the system's own way.
    pub timeout: Duration,
    /// Whether the call may be repeated.
    pub idempotent: bool,
}

/// The sample order in one system's types.
pub trait Echoed: Clone + PartialEq + Send + 'static {
    /// Builds the sample.
    fn sample() -> Result<Self>;

    /// The field that tells one call from another.
    fn user_id(&mut self) -> &mut i64;
}

/// For clients that have no `order`.
impl Echoed for i64 {
    fn sample() -> Result<Self> {
        Ok(0)
    }

    fn user_id(&mut self) -> &mut i64 {
        self
    }
}

/// Connects the workload's callers.
pub fn callers<C: Client>(rpc: Rpc, url: &str, runtime: Runtime) -> Result<Rounds> {
    let url = Arc::<str>::from(url);
    if rpc.twist == Some(Twist::Idle) {
        let mut held = Vec::new();
        let round = move |_| runtime.block_on(open_idle::<C>(rpc, &url, &mut held));
        return Ok(Rounds(Box::new(round)));
    }
    if let Some(scenario) = rpc.scenario() {
        let round = move |RoundSettings { length, .. }| {
            runtime.block_on(run_scenario::<C>(rpc, &url, scenario, length))
        };
        return Ok(Rounds(Box::new(round)));
    }
    let mut callers = runtime.block_on(connect::<C>(rpc, &url))?;
    Ok(Rounds(Box::new(move |settings| runtime.block_on(run_round(&mut callers, settings)))))
}

async fn run_scenario<C: Client>(
    rpc: Rpc,
    url: &Arc<str>,
    scenario: Scenario,
    length: Duration,
) -> Result<Round> {
    let mut callers = connect::<C>(rpc, url).await?;
    let second = open(rpc, url).await?;
    let settings = RoundSettings { length: CAPACITY_ROUND, stride: u64::MAX };
    let mut patient = Vec::new();
    for _ in 0..3 {
        patient.push(run_round(&mut callers, settings).await?);
    }
    let first = callers.pop().context("the workload has no callers")?.client;
    open_loop::run(scenario, [first, second], &patient, length).await
}

async fn open_idle<C: Client>(rpc: Rpc, url: &str, held: &mut Vec<C>) -> Result<Round> {
    let start = Instant::now();
    for _ in 0..rpc.connections {
        held.push(open(rpc, url).await?);
    }
    let seconds = start.elapsed().as_secs_f64();
    Ok(Round { calls: rpc.connections as u64, seconds, ..Round::default() })
}

/// Connects and makes a first call, so that any handshake is over.
async fn open<C: Client>(rpc: Rpc, url: &str) -> Result<C> {
    let mut client = C::connect(rpc, url).await?;
    match rpc.message {
        Message::Cart => client.cart(0).await?,
        _ => client.get(0).await?,
    }
    Ok(client)
}

async fn connect<C: Client>(rpc: Rpc, url: &Arc<str>) -> Result<Vec<Caller<C>>> {
    let order = C::Order::sample()?;
    let blob = sample::blob(match rpc.message {
        Message::Blob(size) => size,
        _ => sample::MIB,
    });
    let mut callers: Vec<Caller<C>> = Vec::new();
    for index in 0..rpc.callers + usize::from(rpc.twist == Some(Twist::BesideLarge)) {
        let earlier = index.checked_sub(rpc.connections);
        let client = match earlier.and_then(|earlier| callers[earlier].client.share()) {
            Some(client) => client,
            None => open(rpc, url).await?,
        };
        let counted = index < rpc.callers;
        let message = if counted { rpc.message } else { Message::Blob(blob.len()) };
        let (rpc, url) = (Rpc { message, ..rpc }, url.clone());
        callers.push(Caller {
            client,
            rpc,
            url,
            counted,
            order: order.clone(),
            blob: blob.clone(),
        });
    }
    Ok(callers)
}

async fn run_round<C: Client>(
    callers: &mut Vec<Caller<C>>,
    settings: RoundSettings,
) -> Result<Round> {
    let stop = Arc::new(AtomicBool::new(false));
    let count = callers.len() as u64;
    let start = Instant::now();
    // A thread ends the round: a busy runtime fires its timers late.
    let flag = stop.clone();
    thread::spawn(move || {
        thread::sleep(settings.length);
        flag.store(true, Relaxed);
    });
    let spawn = |(index, mut caller): (u64, Caller<C>)| {
        let mut meter = Meter::new(index, count, settings.stride, start, stop.clone());
        tokio::spawn(async move { caller.run(&mut meter).await.map(|()| (caller, meter)) })
    };
    let tasks: Vec<_> = (0..).zip(callers.drain(..)).map(spawn).collect();

    let mut round = Round::default();
    for task in tasks {
        let (caller, meter) = task.await??;
        if caller.counted {
            round.calls += meter.calls;
            round.latencies_ns.extend(meter.latencies_ns);
        }
        callers.push(caller);
    }
    if callers[0].rpc.message == Message::Note {
        await_notes(&mut callers[0].client, round.calls).await?;
    }
    round.seconds = start.elapsed().as_secs_f64();
    Ok(round)
}

/// Waits until the server has handled every note: those still in a socket's buffer are not done.
async fn await_notes<C: Client>(client: &mut C, sent: u64) -> Result<()> {
    let start = Instant::now();
    let mut handled = 0;
    while handled < sent && start.elapsed() < Duration::from_secs(10) {
        handled += client.take_notes().await?;
    }
    ensure!(handled == sent, "{sent} notes were sent and {handled} handled");
    Ok(())
}

struct Caller<C: Client> {
    client: C,
    rpc: Rpc,
    url: Arc<str>,
    counted: bool,
    order: C::Order,
    blob: Bytes,
}

impl<C: Client> Caller<C> {
    async fn run(&mut self, meter: &mut Meter) -> Result<()> {
        match self.rpc.message {
            Message::Get if self.rpc.twist == Some(Twist::Reconnecting) => {
                while meter.next_call().is_some() {
                    Box::pin(open::<C>(self.rpc, &self.url)).await?;
                }
            }
            Message::Get => {
                while let Some(id) = meter.next_call() {
                    self.client.get(id).await?;
                }
            }
            Message::Cart => {
                while let Some(id) = meter.next_call() {
                    if let Some(rate) = self.rpc.rate {
                        meter.wait_until_due(rate).await;
                    }
                    self.client.cart(id).await?;
                }
            }
            Message::Note => {
                while let Some(id) = meter.next_call() {
                    self.client.note(id).await?;
                }
            }
            // Each echo is the next request. So nobody pays for a clone, and one comparison at the
            // end covers every field of every reply.
            Message::Order => {
                let mut order = self.order.clone();
                while let Some(id) = meter.next_call() {
                    let original = mem::replace(order.user_id(), id);
                    order = self.client.order(order).await?;
                    let echoed = mem::replace(order.user_id(), original);
                    ensure!(echoed == id, "call {id} got the reply to call {echoed}");
                }
                ensure!(order == self.order, "the order came back changed");
            }
            Message::Blob(_) => {
                let mut last = Bytes::new();
                while meter.next_call().is_some() {
                    drop(last);
                    last = self.client.blob(&self.blob).await?;
                    ensure!(sample::looks_equal(&self.blob, &last), "the blob came back changed");
                }
                ensure!(last == self.blob, "the blob came back changed");
            }
        }
        Ok(())
    }
}

/// Numbers one caller's calls, and times a sample of them.
struct Meter {
    index: u64,
    callers: u64,
    stride: u64,
    start: Instant,
    stop: Arc<AtomicBool>,
    calls: u64,
    next_timed: u64,
    timed_since: Option<Instant>,
    latencies_ns: Vec<u64>,
}

impl Meter {
    fn new(index: u64, callers: u64, stride: u64, start: Instant, stop: Arc<AtomicBool>) -> Self {
        // Callers start at different points of the stride, so that they sample different moments.
        let next_timed = sample::noise(index as usize) % stride.max(1);
        let latencies_ns = Vec::new();
        Self {
            index,
            callers,
            stride,
            start,
            stop,
            calls: 0,
            next_timed,
            timed_since: None,
            latencies_ns,
        }
    }

    /// Ends the previous call and, unless the round is over, gives the next a number of its own.
    #[inline]
    fn next_call(&mut self) -> Option<i64> {
        if let Some(start) = self.timed_since.take() {
            self.latencies_ns.push(start.elapsed().as_nanos() as u64);
        }
        if self.calls > 0 && self.stop.load(Relaxed) {
            return None;
        }
        if self.calls == self.next_timed {
            self.next_timed = self.calls.saturating_add(self.stride);
            self.timed_since = Some(Instant::now());
        }
        self.calls += 1;
        Some((self.calls * self.callers + self.index) as i64)
    }

    /// Holds the current call back until its time. The wait is no part of the call's latency.
    async fn wait_until_due(&mut self, rate: u32) {
        tokio::time::sleep_until((self.start + self.due(rate)).into()).await;
        self.timed_since = self.timed_since.map(|_| Instant::now());
    }

    /// When the current call starts, if all callers take turns at `rate` calls a second. The
    /// schedule is fixed, so a late call does not lower the rate.
    fn due(&self, rate: u32) -> Duration {
        Duration::from_secs((self.calls - 1) * self.callers + self.index) / rate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_meter_times_one_call_in_each_stride() {
        let stop = Arc::new(AtomicBool::new(false));
        let mut meter = Meter::new(3, 64, 10, Instant::now(), stop.clone());
        let ids: Vec<i64> = (0..100).map_while(|_| meter.next_call()).collect();
        stop.store(true, Relaxed);
        assert_eq!(meter.next_call(), None);
        assert_eq!((meter.calls, meter.latencies_ns.len()), (100, 10));
        assert_eq!(ids[..2], [67, 131]);
    }

    #[test]
    fn callers_take_turns_at_a_fixed_rate() {
        let mut meter = Meter::new(3, 256, 1, Instant::now(), Arc::default());
        let due = [(); 3].map(|()| meter.next_call().map(|_| meter.due(20_000).as_micros()));
        assert_eq!(due, [150, 12_950, 25_750].map(Some));
    }
}
