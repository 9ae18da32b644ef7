//! What the kernel knows of a socket and tells neither a read nor a write. Only Linux is asked.

#[cfg(target_os = "linux")]
pub(super) use self::linux::Descriptor;
#[cfg(not(target_os = "linux"))]
pub(super) use self::other::Descriptor;

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "neither std nor socket2 wraps these calls")]
mod linux {
    use std::any::Any;
    use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
    use std::time::Duration;

    use avro_ipc::proto::server::Probe;
    use tokio::net::{TcpStream, UnixStream};

    /// The number of an open socket. Its holder drops it before the socket closes.
    pub(crate) struct Descriptor {
        number: RawFd,
        is_tcp: bool,
    }

    impl Descriptor {
        pub(crate) fn of(stream: &dyn Any) -> Option<Self> {
            let tcp = stream.downcast_ref().map(TcpStream::as_raw_fd);
            let number = tcp.or_else(|| stream.downcast_ref().map(UnixStream::as_raw_fd))?;
            Some(Self { number, is_tcp: tcp.is_some() })
        }

        pub(crate) fn has_hung_up(&self) -> bool {
            self.hang_up_events() != 0
        }

        fn hang_up_events(&self) -> libc::c_short {
            let mut poll = libc::pollfd { fd: self.number, events: libc::POLLRDHUP, revents: 0 };
            // SAFETY: the pointer is to one `pollfd`, and the call does not wait.
            unsafe { libc::poll(&raw mut poll, 1, 0) };
            poll.revents
        }

        pub(crate) fn probe(&self) -> Probe {
            let mut queued: libc::c_int = 0;
            // SAFETY: this request stores one `int`, and leaves it alone if it fails.
            unsafe { libc::ioctl(self.number, libc::TIOCOUTQ, &raw mut queued) };
            let events = self.hang_up_events();
            let (has_hung_up, is_gone) =
                (events != 0, events & (libc::POLLHUP | libc::POLLERR) != 0);
            Probe { unacknowledged: queued.max(0) as usize, has_hung_up, is_gone }
        }

        /// Whether TCP is sending again what the peer's host has not acknowledged. A host that is
        /// alive answers the probes of a shut window, though not every single one.
        pub(crate) fn is_retransmitting(&self) -> bool {
            // SAFETY: the struct holds only integers.
            let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
            let mut size = size_of_val(&info) as libc::socklen_t;
            let place = (&raw mut info).cast();
            // SAFETY: the kernel writes at most `size` bytes to `place`.
            let is_read = self.is_tcp
                && unsafe {
                    libc::getsockopt(
                        self.number,
                        libc::SOL_TCP,
                        libc::TCP_INFO,
                        place,
                        &raw mut size,
                    )
                } == 0;
            is_read && (info.tcpi_retransmits > 0 || info.tcpi_probes >= 3)
        }

        /// Makes closing the socket reset the connection, and discard what is unsent.
        pub(crate) fn reset_on_close(&self) {
            // SAFETY: the socket is open for as long as `self` exists.
            let socket = unsafe { BorrowedFd::borrow_raw(self.number) };
            // If this fails, the socket closes in the ordinary way.
            let _ = socket2::SockRef::from(&socket).set_linger(Some(Duration::ZERO));
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    use avro_ipc::proto::server::Probe;

    pub(crate) enum Descriptor {}

    impl Descriptor {
        pub(crate) fn of(_: &dyn std::any::Any) -> Option<Self> {
            None
        }

        pub(crate) fn has_hung_up(&self) -> bool {
            match *self {}
        }

        pub(crate) fn probe(&self) -> Probe {
            match *self {}
        }

        pub(crate) fn is_retransmitting(&self) -> bool {
            match *self {}
        }

        pub(crate) fn reset_on_close(&self) {}
    }
}
