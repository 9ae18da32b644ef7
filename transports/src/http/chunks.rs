//! A message as an outgoing HTTP body, with no copy of its large parts.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use avro_ipc::codec::Encoder;
use bytes::Bytes;
use http::HeaderMap;
use hyper::body::{Body, Frame, SizeHint};

#[derive(Clone, Default)]
pub(crate) struct Chunks {
    /// Empty for most messages, which then need no allocation for it.
    leading: VecDeque<Bytes>,
    last: Option<Bytes>,
    trailers: Option<Box<HeaderMap>>,
}

impl Chunks {
    #[cfg(feature = "grpc")]
    pub(crate) fn with_trailers(self, trailers: HeaderMap) -> Self {
        Self { trailers: Some(Box::new(trailers)), ..self }
    }

    /// Keeps `guard` until hyper has written the whole body, or has given up on it.
    pub(crate) fn holding(self, guard: impl Send + 'static) -> Self {
        Self {
            last: self.last.map(|end| Bytes::from_owner(Holding { end, _guard: guard })),
            ..self
        }
    }
}

struct Holding<G> {
    end: Bytes,
    _guard: G,
}

impl<G> AsRef<[u8]> for Holding<G> {
    fn as_ref(&self) -> &[u8] {
        &self.end
    }
}

impl From<Encoder> for Chunks {
    fn from(message: Encoder) -> Self {
        let mut body = Self::default();
        message.into_chunks(|chunk| body.leading.extend(body.last.replace(chunk)));
        body
    }
}

impl From<String> for Chunks {
    fn from(text: String) -> Self {
        Self { last: Some(text.into()), ..Self::default() }
    }
}

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let data = self.leading.pop_front().or_else(|| self.last.take()).map(Frame::data);
        Poll::Ready(data.or_else(|| Some(Frame::trailers(*self.trailers.take()?))).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.last.is_none() && self.trailers.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        // A proxy that is told the length may end the response there, and drop the trailers.
        if self.trailers.is_some() {
            return SizeHint::new();
        }
        let chunks = self.leading.iter().chain(&self.last);
        SizeHint::with_exact(chunks.map(|chunk| chunk.len() as u64).sum())
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn large_bytes_go_out_in_their_place_without_a_copy() {
        let (mut message, large) = (Encoder::new(), Bytes::from(vec![7; 100_000]));
        message.shared_bytes(&large);
        message.string("end");
        let (whole, mut body) = (message.clone().into_vec(), Chunks::from(message));
        assert_eq!(body.size_hint().exact(), Some(whole.len() as u64));
        let mut chunks = Vec::new();
        while !body.is_end_stream() {
            chunks.push(body.frame().await.unwrap().unwrap().into_data().unwrap());
        }
        assert_eq!((chunks.concat(), chunks[1].as_ptr()), (whole, large.as_ptr()));
    }
}
