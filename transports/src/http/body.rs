//! Reading the one message in an HTTP body.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;

use avro_ipc::proto::framing::{Deframer, Frame, Framing, invalid_data};
use avro_ipc::proto::memory::Account;
use avro_ipc::proto::time::{PROGRESS_STEP, Recheck, StallTimer};
use avro_ipc::{Error, Limits};
use bytes::{Buf, Bytes};
use http::HeaderMap;
use hyper::body::Body;
use tokio::time::{Instant, sleep};
use tower::BoxError;

use crate::net::timer::Timer;

/// Java ends some bodies with a second terminator. More than this behind a message is not read.
const MAX_TRAILING: usize = 1024;
const QUOTED_BYTES: usize = 40;

pub(crate) enum Unread {
    /// The message is over a limit.
    Refused(Error),
    /// The memory budget is spent, and the reader may not wait.
    NoRoom,
    /// The body is malformed (`InvalidData`), stalled (`TimedOut`) or cut off.
    Broken(io::Error),
}

/// The bytes that have come in all the bodies of one connection. HTTP/2 streams take turns, so one
/// that stands still has not stalled while others move.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<AtomicU64>);

pub(crate) struct BodyReader<B> {
    body: B,
    progress: Progress,
    stall: StallTimer,
    timer: Timer,
    /// Whether the body has yet to begin, and may take any time to.
    is_patient: bool,
    trailers: Option<Box<HeaderMap>>,
}

impl<B: Body<Error: Into<BoxError>> + Unpin> BodyReader<B> {
    pub(crate) fn new(body: B, progress: Progress, limits: &Limits) -> Self {
        Self {
            body,
            progress,
            stall: StallTimer::new(limits.stall_timeout),
            timer: Timer::default(),
            is_patient: false,
            trailers: None,
        }
    }

    /// Makes the wait for the body's first bytes no stall, however long it is.
    #[cfg(feature = "grpc")]
    pub(crate) fn patient(self) -> Self {
        Self { is_patient: true, ..self }
    }

    #[cfg(feature = "grpc")]
    pub(crate) fn into_trailers(self) -> HeaderMap {
        self.trailers.map(|trailers| *trailers).unwrap_or_default()
    }

    /// Reads the message. While memory is short it pauses, for as long as `may_wait` allows.
    pub(crate) async fn message(
        &mut self,
        limits: &Limits,
        account: &Arc<Account>,
        mut may_wait: impl FnMut() -> bool,
    ) -> Result<Bytes, Unread> {
        let mut deframer = Deframer::new(Framing::Plain, limits, account.clone());
        let frame = loop {
            let chunk = self.next_of_message(&deframer, limits).await.map_err(Unread::Broken)?;
            if let Some(frame) = self.feed(&mut deframer, chunk, &mut may_wait).await? {
                break frame;
            }
        };
        if let Some(refusal) = frame.refusal {
            return Err(Unread::Refused(refusal));
        }
        self.note_message();
        // The connection is only used again if the body is read to its end.
        let mut trailing = 0;
        while trailing <= MAX_TRAILING
            && !self.body.is_end_stream()
            && let Ok(Some(chunk)) = self.next().await
        {
            trailing += chunk.len().max(1);
        }
        Ok(frame.bytes)
    }

    /// Like [`feed`], and a wait for memory is no stall.
    pub(crate) async fn feed(
        &mut self,
        deframer: &mut Deframer,
        chunk: Bytes,
        may_wait: &mut impl FnMut() -> bool,
    ) -> Result<Option<Frame>, Unread> {
        let mut may_wait = || {
            self.stall.stop();
            may_wait()
        };
        feed(deframer, chunk, &mut may_wait).await
    }

    /// Counts a whole message as progress for the connection, however small it is.
    pub(crate) fn note_message(&self) {
        self.progress.0.fetch_add(PROGRESS_STEP, Relaxed);
    }

    /// Reads a refused body to its end, so that its sender gets our answer rather than a reset.
    pub(crate) async fn discard(mut self) {
        while let Ok(Some(_)) = self.next().await {}
    }

    async fn next_of_message(&mut self, deframer: &Deframer, limits: &Limits) -> io::Result<Bytes> {
        let chunk = self.next().await?.ok_or_else(|| {
            invalid_data("the body is not a framed Avro message that ends in a zero length")
        })?;
        if !deframer.is_midway()
            && chunk.first_chunk().is_some_and(|length| is_text(length, limits))
        {
            let beginning = chunk[..chunk.len().min(QUOTED_BYTES)].escape_ascii();
            return Err(invalid_data(format!("the body is not Avro; it begins \"{beginning}\"")));
        }
        Ok(chunk)
    }

    /// The next bytes, which may be none, or `None` at the end of the body.
    pub(crate) async fn next(&mut self) -> io::Result<Option<Bytes>> {
        let frame = poll_fn(|cx| {
            if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
                return Poll::Ready(frame.transpose().map_err(io::Error::other));
            }
            if self.is_patient {
                return Poll::Pending;
            }
            loop {
                let now = Instant::now();
                self.stall.observe(now, self.progress.0.load(Relaxed));
                self.stall.check(now, "an incoming message")?;
                std::task::ready!(self.timer.poll(cx, self.stall.deadline()));
            }
        })
        .await?;
        self.is_patient = false;
        Ok(frame.map(|frame| {
            let data = frame.into_data().map(|mut data| data.copy_to_bytes(data.remaining()));
            let data = data.unwrap_or_else(|other| {
                self.trailers = other.into_trailers().ok().map(Box::new);
                Bytes::new()
            });
            self.progress.0.fetch_add(data.len() as u64, Relaxed);
            data
        }))
    }
}

/// Feeds `chunk` to the deframer until it ends a message, and drops the rest. While memory is short
/// it pauses, for as long as `may_wait` allows.
pub(crate) async fn feed(
    deframer: &mut Deframer,
    mut chunk: Bytes,
    may_wait: &mut impl FnMut() -> bool,
) -> Result<Option<Frame>, Unread> {
    let (mut first, mut recheck) = (None, Recheck::default());
    while first.is_none() && !chunk.is_empty() {
        match deframer.read_size() {
            0 if !may_wait() => return Err(Unread::NoRoom),
            0 => Box::pin(sleep(recheck.next_pause())).await,
            size => {
                recheck = Recheck::default();
                let piece = chunk.split_to(size.min(chunk.len()));
                let fed = deframer.feed(&piece, |frame| first = first.take().or(Some(frame)));
                fed.or_else(|error| first.as_ref().map(drop).ok_or(Unread::Broken(error)))?;
            }
        }
    }
    Ok(first)
}

/// Tells a web page or JSON from a message that is merely too large.
fn is_text(length: &[u8; 4], limits: &Limits) -> bool {
    u32::from_be_bytes(*length) as usize > limits.max_message_size
        && length.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}
