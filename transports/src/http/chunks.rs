//! A message as an outgoing HTTP body, with no copy of its large parts.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use avro_ipc::codec::Encoder;
use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

#[derive(Clone)]
pub(super) struct Chunks {
    /// Empty for most messages, which so need no allocation for it.
    leading: VecDeque<Bytes>,
    last: Option<Bytes>,
}

impl Chunks {
    pub(super) fn map_last(self, change: impl FnOnce(Bytes) -> Bytes) -> Self {
        Self { last: self.last.map(change), ..self }
    }
}

impl From<Encoder> for Chunks {
    fn from(message: Encoder) -> Self {
        let mut body = Self { leading: VecDeque::new(), last: None };
        message.into_chunks(|chunk| body.leading.extend(body.last.replace(chunk)));
        body
    }
}

impl From<String> for Chunks {
    fn from(text: String) -> Self {
        Self { leading: VecDeque::new(), last: Some(text.into()) }
    }
}

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.leading.pop_front().or_else(|| self.last.take()).map(Frame::data).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.last.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let chunks = self.leading.iter().chain(&self.last);
        SizeHint::with_exact(chunks.map(|chunk| chunk.len() as u64).sum())
    }
}
