//! What hyper does not tell of a server's connection: its calls, and whether its peer has stalled.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::io::{InspectReader, InspectWriter};

use super::chunks::Chunks;
use crate::socket::Socket;
use crate::stall::{PROGRESS_STEP, Stall};

pub(super) struct Activity {
    /// A permit for each call, held until its handler ends.
    room: Arc<Semaphore>,
    max_in_flight: usize,
    requests: AtomicU64,
    is_http2: AtomicBool,
    /// Whether part of an HTTP/1 request's head has come.
    in_head: AtomicBool,
    /// HTTP/2 replies that hyper has been given, and those of them that it has let go.
    replies_begun: AtomicU64,
    replies_ended: AtomicU64,
    bytes_written: AtomicU64,
    /// Whether the server is stopping. Asking its token for each request would take a lock.
    pub(super) stopping: AtomicBool,
}

impl Activity {
    pub(super) fn new(max_in_flight: usize) -> Arc<Self> {
        Arc::new(Self {
            room: Arc::new(Semaphore::new(max_in_flight)),
            max_in_flight,
            requests: AtomicU64::new(0),
            is_http2: AtomicBool::new(false),
            in_head: AtomicBool::new(false),
            replies_begun: AtomicU64::new(0),
            replies_ended: AtomicU64::new(0),
            bytes_written: AtomicU64::new(0),
            stopping: AtomicBool::new(false),
        })
    }

    /// Has `socket` report what passes through it.
    pub(super) fn observe(self: &Arc<Self>, socket: Socket) -> Socket {
        let (reading, writing) = (self.clone(), self.clone());
        let socket = InspectReader::new(socket, move |bytes| reading.on_read(bytes));
        Box::new(InspectWriter::new(socket, move |bytes| {
            writing.bytes_written.fetch_add(bytes.len() as u64, Relaxed);
        }))
    }

    fn on_read(&self, bytes: &[u8]) {
        if !self.has_had_requests() && bytes.starts_with(b"PRI ") {
            self.is_http2.store(true, Relaxed);
        }
        if !bytes.is_empty() && !self.is_http2() && self.is_idle() {
            self.in_head.store(true, Relaxed);
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.room.available_permits() == self.max_in_flight
    }

    pub(super) fn is_http2(&self) -> bool {
        self.is_http2.load(Relaxed)
    }

    pub(super) fn has_had_requests(&self) -> bool {
        self.requests.load(Relaxed) > 0
    }

    /// Counts a request whose head has come, and waits for room to run it.
    pub(super) async fn admit(&self) -> Option<OwnedSemaphorePermit> {
        self.requests.fetch_add(1, Relaxed);
        self.in_head.store(false, Relaxed);
        self.room.clone().acquire_owned().await.ok()
    }

    /// An HTTP/2 client can hold a reply back by flow control, which blocks no write to its socket.
    pub(super) fn track(self: Arc<Self>, reply: Chunks) -> Chunks {
        if !self.is_http2() {
            return reply;
        }
        reply.map_last(|end| {
            self.replies_begun.fetch_add(1, Relaxed);
            Bytes::from_owner(Tracked { end, activity: self })
        })
    }

    /// Ready once a request's head or the replies have stalled. Hyper's own header timeout would
    /// also close idle connections, failing Python's next call.
    pub(super) fn poll_stalled(&self, cx: &mut Context<'_>, stall: &mut Stall) -> Poll<io::Error> {
        if self.in_head.load(Relaxed) {
            return stall.poll(cx, self.requests.load(Relaxed), "a request's head");
        }
        let ended = self.replies_ended.load(Relaxed);
        if ended < self.replies_begun.load(Relaxed) {
            let progress = ended + self.bytes_written.load(Relaxed) / PROGRESS_STEP;
            return stall.poll(cx, progress, "writing to the peer");
        }
        stall.clear();
        Poll::Pending
    }

    pub(super) async fn handlers_end(&self) {
        drop(self.room.acquire_many(self.max_in_flight as u32).await);
    }
}

/// The last chunk of a reply.
struct Tracked {
    end: Bytes,
    activity: Arc<Activity>,
}

impl AsRef<[u8]> for Tracked {
    fn as_ref(&self) -> &[u8] {
        &self.end
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.activity.replies_ended.fetch_add(1, Relaxed);
    }
}
