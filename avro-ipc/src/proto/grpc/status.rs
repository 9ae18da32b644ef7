//! What a server says of a call besides its result: reserved metadata in Avro, trailers in gRPC.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use crate::codec::{DataError, Decoder, Encoder};
use crate::message::Verdict;
use crate::proto::reserved::{self, decimal};
use crate::{Metadata, Status};

const STATUS: HeaderName = HeaderName::from_static("grpc-status");
const MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
const PUSHBACK: HeaderName = HeaderName::from_static("grpc-retry-pushback-ms");
/// Spaces are escaped too, since HTTP would drop those at the ends.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b' ');
/// The bytes of an error's text that go in a header. Escapes can make them three times as many.
pub(super) const MAX_TEXT: usize = 800;

#[derive(Default)]
pub(super) struct Notes {
    /// `None` is gRPC's OK.
    pub(super) status: Option<Status>,
    retry_after: Option<u64>,
    is_refusal: bool,
    pub(super) is_not_ready: bool,
}

impl Notes {
    pub(super) fn failure(verdict: Verdict) -> Self {
        let Verdict { status, is_refusal, retry_after, .. } = verdict;
        let retry_after = retry_after.map(u64::from);
        Self { status: Some(status), retry_after, is_refusal, is_not_ready: false }
    }

    pub(super) fn verdict(&self) -> Option<Verdict> {
        let retry_after = self.retry_after.map(|it| it.try_into().unwrap_or(u32::MAX));
        Some(Verdict { is_refusal: self.is_refusal, retry_after, ..Verdict::of(self.status?) })
    }

    /// Reads an answer's metadata, and parts the notes from the rest.
    pub(super) fn read_avro(input: &mut Decoder<'_>) -> Result<(Metadata, Self), DataError> {
        let mut notes = Self::default();
        let metadata = Metadata::read(input, |key, value| {
            match key {
                reserved::STATUS => notes.status = status_of(value),
                reserved::RETRY_AFTER => notes.retry_after = decimal(value),
                reserved::NOT_STARTED => notes.is_refusal = true,
                reserved::NOT_READY => notes.is_not_ready = true,
                reserved::UNRUN => {
                    (notes.status, notes.is_refusal) = (Some(Status::Unavailable), true)
                }
                _ => return false,
            }
            true
        })?;
        Ok((metadata, notes))
    }

    /// Writes an answer's metadata with the notes in it.
    pub(super) fn write_avro(&self, out: &mut Encoder, metadata: &Metadata) {
        let (mut code, mut millis) = (itoa::Buffer::new(), itoa::Buffer::new());
        let notes = [
            self.status.map(|it| (reserved::STATUS, code.format(it.code()).as_bytes())),
            self.retry_after.map(|it| (reserved::RETRY_AFTER, millis.format(it).as_bytes())),
            self.is_refusal.then_some((reserved::NOT_STARTED, &[])),
            self.is_not_ready.then_some((reserved::NOT_READY, &[])),
        ];
        metadata.write(out, &notes);
    }

    /// `None` if there is no status.
    pub(super) fn read_grpc(trailers: &HeaderMap) -> Option<Self> {
        let has = |key| trailers.contains_key(flag(key));
        Some(Self {
            status: status_of(trailers.get(STATUS)?.as_bytes()),
            retry_after: trailers.get(PUSHBACK).and_then(|it| decimal(it.as_bytes())),
            is_refusal: has(reserved::NOT_STARTED),
            is_not_ready: has(reserved::NOT_READY),
        })
    }

    /// Adds the trailers. `text` is sent only with a status other than OK.
    pub(super) fn write_grpc(&self, trailers: &mut HeaderMap, text: &str) {
        let Some(status) = self.status else {
            trailers.insert(STATUS, HeaderValue::from_static("0"));
            return self.write_advice(trailers);
        };
        let end = (0..=MAX_TEXT).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0);
        let escaped = HeaderValue::try_from(utf8_percent_encode(&text[..end], ESCAPED).to_string());
        trailers.insert(STATUS, status.code().into());
        trailers.insert(MESSAGE, escaped.expect("escaped text is a header value"));
        self.write_advice(trailers);
    }

    fn write_advice(&self, trailers: &mut HeaderMap) {
        if let Some(millis) = self.retry_after {
            trailers.insert(PUSHBACK, millis.into());
        }
        let flags =
            [(self.is_refusal, reserved::NOT_STARTED), (self.is_not_ready, reserved::NOT_READY)];
        for (_, key) in flags.into_iter().filter(|(is_set, _)| *is_set) {
            trailers.insert(flag(key), HeaderValue::from_static("1"));
        }
    }
}

/// The text that came with a status, or else the status's name.
pub(super) fn text(trailers: &HeaderMap, status: Status) -> Cow<'_, str> {
    let text = trailers.get(MESSAGE).map(|it| percent_decode(it.as_bytes()).decode_utf8_lossy());
    text.unwrap_or(status.name().into())
}

/// The trailer that has the name of a reserved key.
fn flag(key: &'static [u8]) -> &'static str {
    str::from_utf8(key).expect("reserved keys are ASCII")
}

fn status_of(digits: &[u8]) -> Option<Status> {
    match decimal(digits) {
        Some(0) => None,
        code => {
            code.and_then(|it| Status::from_code(it.try_into().ok()?)).or(Some(Status::Unknown))
        }
    }
}
