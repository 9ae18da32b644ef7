//! `avro-ipc load`: many calls of one message, and how fast they were.

mod schedule;
mod tally;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::task::{JoinSet, LocalSet};
use tokio::time::Instant;

use self::schedule::{Schedule, Turn};
use self::tally::Tally;
use crate::call::{Prepared, Target};
use crate::console::Console;
use crate::failure::CliResult;
use crate::flags::duration;
use crate::signal;

const PROGRESS_STEPS: u64 = 1000;

/// Call one message many times, and report throughput, errors and latency
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  avro-ipc load netty://localhost:65111 getUser '{\"userId\": 1001}' --duration 10s --concurrency 64")]
pub(crate) struct Load {
    /// Stop after this many calls [default: 10000, unless --duration is given]
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Start no call after this long (500ms, 10s, 2m)
    #[arg(short, long, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,
    /// How many calls to keep in flight
    #[arg(short, long, value_name = "CALLS", default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=65_536))]
    concurrency: u32,
    /// Start at most this many calls a second
    #[arg(short, long, value_name = "CALLS", value_parser = rate)]
    rate: Option<f64>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (0.001..f64::INFINITY).contains(rate))
        .ok_or("expected a number from 0.001")
}

/// What the callers share. They are all on one thread, so a call costs no atomic operation here.
struct Run {
    call: Prepared,
    schedule: Schedule,
    start: Instant,
    tally: RefCell<Tally>,
}

impl Load {
    pub(crate) async fn run(self, console: &Console) -> CliResult {
        let call = self.target.prepare(console).await?;
        // Connecting and the handshake are not part of the measurement.
        call.client.as_ref().ping().await?;
        let interrupted = signal::interruption()?;
        let run = Rc::new(Run {
            call,
            schedule: Schedule::new(self.count, self.duration, self.rate),
            start: Instant::now(),
            tally: RefCell::new(Tally::new()),
        });

        let (thread, mut callers) = (LocalSet::new(), JoinSet::new());
        for _ in 0..self.concurrency {
            callers.spawn_local_on(run.clone().keep_calling(), &thread);
        }
        let bar = progress_bar(console);
        // One-way calls count as made only once the server has taken them.
        let finish = async {
            thread.run_until(callers.join_all()).await;
            run.call.client.close().await
        };
        let closed = tokio::select! {
            closed = finish => closed,
            () = run.show_progress(&bar) => Ok(()),
            () = interrupted => Ok(()),
        };
        let elapsed = run.start.elapsed();
        bar.finish_and_clear();

        let tally = run.tally.borrow();
        let printed = if self.json {
            console.json(&tally.to_json(elapsed), false)
        } else {
            tally.print(elapsed, console)
        };
        tally.verdict().and(printed)?;
        Ok(closed?)
    }
}

impl Run {
    async fn keep_calling(self: Rc<Self>) {
        let Prepared { client, message, parameters } = &self.call;
        let mut now = Instant::now();
        loop {
            let elapsed = now - self.start;
            let due = match self.schedule.take_turn(elapsed) {
                Turn::CallAt(due) => due,
                Turn::StopAt(end) => return tokio::time::sleep_until(self.start + end).await,
            };
            if due > elapsed {
                tokio::time::sleep_until(self.start + due).await;
                now = Instant::now();
            }
            let outcome = client.call(message.name(), parameters).await;
            let sent = std::mem::replace(&mut now, Instant::now());
            let failed = outcome.is_err();
            self.tally.borrow_mut().record(now - sent, outcome.err());
            if failed {
                // A call that fails without waiting would otherwise keep the thread to itself.
                tokio::task::yield_now().await;
                now = Instant::now();
            }
        }
    }

    async fn show_progress(&self, bar: &ProgressBar) {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let calls = self.tally.borrow().calls();
            let share = self.schedule.progress(calls, self.start.elapsed());
            bar.set_message(format!("{calls} calls"));
            bar.set_position((share * PROGRESS_STEPS as f64) as u64);
        }
    }
}

fn progress_bar(console: &Console) -> ProgressBar {
    let target = if console.err.is_terminal {
        ProgressDrawTarget::stderr()
    } else {
        ProgressDrawTarget::hidden()
    };
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}% {msg}")
        .expect("the template is valid");
    ProgressBar::with_draw_target(Some(PROGRESS_STEPS), target).with_style(style)
}
