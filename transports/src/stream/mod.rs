//! The transports that keep one stream open for many calls: `netty://`, `avro://`, `socket://`
//! and `yaq://`.

mod busy_poll;
pub(crate) mod client;
mod io;
pub(crate) mod server;
pub(crate) mod yaq;
