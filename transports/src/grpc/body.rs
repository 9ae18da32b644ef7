//! Reading the one message of a unary call.

use std::io::Read;
use std::sync::Arc;

use avro_ipc::proto::framing::{Deframer, Frame, Framing, READ_SIZE, invalid_data};
use avro_ipc::proto::grpc::PREFIX_SIZE;
use avro_ipc::proto::memory::{Account, Usage};
use avro_ipc::{Error, ErrorKind, Limits, Status};
use bytes::{BufMut, Bytes};
use flate2::bufread::MultiGzDecoder;
use http::HeaderMap;
use hyper::body::Incoming;

use crate::http::body::{BodyReader, Unread, feed};

/// The inflater's window and tables, and the buffer that it fills.
const INFLATER_STATE: usize = 64 * 1024 + READ_SIZE;

/// How a body's message is compressed, if its prefix says that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Identity,
    Gzip,
}

impl Encoding {
    pub(super) fn of(headers: &HeaderMap) -> Result<Self, Error> {
        match headers.get("grpc-encoding").map(|it| it.as_bytes()) {
            None | Some(b"identity") => Ok(Self::Identity),
            Some(b"gzip") => Ok(Self::Gzip),
            Some(other) => {
                let other = other[..other.len().min(40)].escape_ascii();
                let text = format!("the grpc-encoding \"{other}\" is not supported; gzip is");
                Err(Error::new(ErrorKind::Incompatible, text).with_status(Status::Unimplemented))
            }
        }
    }
}

/// Reads the body to its end, and gives its message if it has one. While memory is short it
/// pauses, for as long as `may_wait` allows.
pub(super) async fn message(
    body: &mut BodyReader<Incoming>,
    encoding: Encoding,
    limits: &Limits,
    account: &Arc<Account>,
    mut may_wait: impl FnMut() -> bool,
) -> Result<Option<Bytes>, Unread> {
    let (mut prefix, mut filled, mut chunk) = ([0; PREFIX_SIZE], 0, Bytes::new());
    while filled < PREFIX_SIZE {
        chunk = match body.next().await.map_err(Unread::Broken)? {
            Some(chunk) => chunk,
            None if filled == 0 => return Ok(None),
            None => return Err(malformed("the body ends inside a gRPC message")),
        };
        let piece = chunk.split_to(chunk.len().min(PREFIX_SIZE - filled));
        (&mut prefix[filled..]).put_slice(&piece);
        filled += piece.len();
    }
    let is_compressed = match (prefix[0], encoding) {
        (0, _) => false,
        (1, Encoding::Gzip) => true,
        (1, _) => return Err(malformed("the message is compressed, but has no grpc-encoding")),
        _ => return Err(malformed("the body is not a gRPC message")),
    };
    // Behind a serial and a count of one, the length and the bytes are a frame of Netty's. So the
    // deframer of every other transport keeps them within the limits.
    let mut deframer = Deframer::new(Framing::Netty, limits, account.clone());
    let (mut header, mut frame) = ([0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0], None);
    header[8..].copy_from_slice(&prefix[1..]);
    deframer.feed(&header, |it| frame = Some(it)).map_err(Unread::Broken)?;
    let mut missing = u32::from_be_bytes([prefix[1], prefix[2], prefix[3], prefix[4]]) as usize;
    let message = loop {
        if let Some(frame) = frame {
            break accepted(frame)?;
        }
        if chunk.is_empty() {
            let next = body.next().await.map_err(Unread::Broken)?;
            chunk = next.ok_or_else(|| malformed("the body ends inside a gRPC message"))?;
        }
        let piece = chunk.split_to(missing.min(chunk.len()));
        missing -= piece.len();
        frame = body.feed(&mut deframer, piece, &mut may_wait).await?;
    };
    body.note_message();
    let _held = account.charge_for(Usage::Arriving, message.len());
    while chunk.is_empty() {
        match body.next().await.map_err(Unread::Broken)? {
            Some(next) => chunk = next,
            None if is_compressed => {
                return Box::pin(inflate(&message, limits, account, may_wait)).await.map(Some);
            }
            None => return Ok(Some(message)),
        }
    }
    Err(malformed("a unary call has more than one message"))
}

/// Each piece of output is a buffer of one Avro frame, so the limits stop a bomb as it grows.
async fn inflate(
    compressed: &[u8],
    limits: &Limits,
    account: &Arc<Account>,
    mut may_wait: impl FnMut() -> bool,
) -> Result<Bytes, Unread> {
    let _state = account.charge_for(Usage::Arriving, INFLATER_STATE);
    let mut deframer = Deframer::new(Framing::Plain, limits, account.clone());
    let mut inflater = MultiGzDecoder::new(compressed);
    loop {
        let mut buffer = Vec::with_capacity(READ_SIZE);
        buffer.put_u32(0);
        let size = (&mut inflater).take(READ_SIZE as u64 - 4).read_to_end(&mut buffer);
        let size = size.map_err(|cause| malformed(format!("the gzip is not valid: {cause}")))?;
        (&mut buffer[..]).put_u32(size as u32);
        if let Some(frame) = feed(&mut deframer, buffer.into(), &mut may_wait).await? {
            return accepted(frame);
        }
        tokio::task::yield_now().await;
    }
}

fn accepted(frame: Frame) -> Result<Bytes, Unread> {
    frame.refusal.map_or(Ok(frame.bytes), |refusal| Err(Unread::Refused(refusal)))
}

fn malformed(text: impl Into<String>) -> Unread {
    Unread::Broken(invalid_data(text))
}
