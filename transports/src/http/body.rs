//! Reading the one message in an HTTP body.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use avro_ipc::{Error, Limits};
use bytes::{Buf, Bytes};
use hyper::body::Body;
use tower::BoxError;

use crate::framing::{Allowance, Deframer, Framing};
use crate::socket::nonsense;
use crate::stall::{PROGRESS_STEP, Stall};

/// Java ends some bodies with a second terminator. More than this behind a message is not read.
const MAX_TRAILING: usize = 1024;
const QUOTED_BYTES: usize = 40;

pub(super) enum Unread {
    /// The message is over a limit.
    Refused(Error),
    /// The body is malformed (`InvalidData`), stalled (`TimedOut`) or cut off.
    Broken(io::Error),
}

pub(super) async fn read_message<B>(
    body: &mut B,
    limits: &Limits,
    allowance: Option<Allowance>,
) -> Result<Bytes, Unread>
where
    B: Body<Error: Into<BoxError>> + Unpin,
{
    let mut deframer = Deframer::new(Framing::Plain, limits.max_message_size, allowance);
    let mut stall = Stall::new(limits.stall_timeout);
    let frame = loop {
        let chunk = next_chunk(body, &mut stall, deframer.progress()).await;
        let Some(chunk) = chunk.map_err(Unread::Broken)? else {
            let text = "the body is not a framed Avro message that ends in a zero length";
            return Err(Unread::Broken(nonsense(text)));
        };
        if !deframer.is_midway()
            && chunk.first_chunk::<4>().is_some_and(|length| is_text(length, limits))
        {
            let beginning = chunk[..chunk.len().min(QUOTED_BYTES)].escape_ascii();
            return Err(Unread::Broken(nonsense(format!(
                "the body is not Avro; it begins \"{beginning}\""
            ))));
        }
        deframer.feed(chunk);
        if let Some(frame) = deframer.next().map_err(Unread::Broken)? {
            break frame;
        }
    };
    if let Some(refusal) = frame.refusal {
        return Err(Unread::Refused(refusal));
    }
    // The connection is only used again if the body is read to its end.
    let mut trailing = 0;
    while trailing <= MAX_TRAILING
        && !body.is_end_stream()
        && let Ok(Some(chunk)) = next_chunk(body, &mut stall, deframer.progress()).await
    {
        trailing += chunk.len().max(1);
    }
    Ok(frame.bytes)
}

/// Reads a refused body to its end, so that its sender gets our answer rather than a reset.
pub(super) async fn discard<B>(mut body: B, stall_timeout: Duration)
where
    B: Body<Error: Into<BoxError>> + Unpin,
{
    let (mut stall, mut size) = (Stall::new(stall_timeout), 0);
    while let Ok(Some(chunk)) = next_chunk(&mut body, &mut stall, size / PROGRESS_STEP).await {
        size += chunk.len() as u64;
    }
}

/// Tells a web page or JSON from a message that is merely too large.
fn is_text(length: &[u8; 4], limits: &Limits) -> bool {
    u32::from_be_bytes(*length) as usize > limits.max_message_size
        && length.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

async fn next_chunk<B>(body: &mut B, stall: &mut Stall, progress: u64) -> io::Result<Option<Bytes>>
where
    B: Body<Error: Into<BoxError>> + Unpin,
{
    poll_fn(|cx| match Pin::new(&mut *body).poll_frame(cx) {
        Poll::Pending => stall.poll(cx, progress, "an incoming message").map(Err),
        Poll::Ready(frame) => {
            Poll::Ready(frame.transpose().map_err(io::Error::other).map(|frame| {
                let data = frame?.into_data();
                Some(data.map(|mut data| data.copy_to_bytes(data.remaining())).unwrap_or_default())
            }))
        }
    })
    .await
}
