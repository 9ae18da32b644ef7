//! Keeping a request's headers for its handler.
//!
//! Hyper's header values are slices of its read buffer, which can have hundreds of kilobytes. A
//! handler that held them would keep all of it, beyond the end of the connection and its charge.

use std::cell::RefCell;

use bytes::BytesMut;
use http::{HeaderMap, HeaderValue};

/// Small heads are copied into chunks of this size, each of which is used again once it is free.
const CHUNK: usize = 1024;

thread_local! {
    static SPARE: RefCell<BytesMut> = RefCell::new(BytesMut::with_capacity(CHUNK));
}

/// Moves the values out of the buffer that they arrived in.
pub(super) fn detach(headers: &mut HeaderMap) {
    let size = headers.values().map(HeaderValue::len).sum();
    let mut copy_into = |buffer: &mut BytesMut| {
        for value in headers.values_mut() {
            buffer.extend_from_slice(value.as_bytes());
            if let Ok(copy) = HeaderValue::from_maybe_shared(buffer.split().freeze()) {
                *value = copy;
            }
        }
    };
    if size > CHUNK {
        return copy_into(&mut BytesMut::with_capacity(size));
    }
    SPARE.with_borrow_mut(|spare| {
        if !spare.try_reclaim(size) {
            *spare = BytesMut::with_capacity(CHUNK);
        }
        copy_into(spare);
    });
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    #[test]
    fn values_are_the_same_and_let_go_of_their_buffer() {
        for size in [0, CHUNK / 2, CHUNK / 2 + 1] {
            let buffer = Bytes::from_iter((0..=CHUNK).map(|n| b'a' + (n % 26) as u8));
            let mut headers = HeaderMap::new();
            for start in [0, 1] {
                let value = HeaderValue::from_maybe_shared(buffer.slice(start..start + size));
                headers.append("x", value.unwrap());
            }
            detach(&mut headers);
            assert!(buffer.is_unique());
            assert!(headers.values().eq([&buffer[..size], &buffer[1..=size]]));
        }
    }
}
