//! What travels between a caller and a handler: requests, replies, and their errors.

mod context;
mod error;
mod extensions;
mod inspect;
mod metadata;
mod pairing;
mod parameters;
mod payload;
mod peer;
mod reply;
mod request;
mod rewrite;
mod status;
mod system_error;
mod timeliness;

pub use self::context::Context;
pub(crate) use self::context::{CallState, ServerName};
pub use self::error::{Error, ErrorKind};
pub use self::extensions::Extensions;
pub use self::metadata::Metadata;
pub(crate) use self::pairing::{Pairing, Part, Place, differing_names};
pub(crate) use self::parameters::PREPAID;
pub(crate) use self::payload::Payload;
pub use self::peer::Peer;
pub use self::reply::{Outcome, Reply, ReplyFuture};
pub use self::request::Request;
pub(crate) use self::request::{PING, Parts as RequestParts, message_at};
pub use self::status::Status;
pub(crate) use self::status::Verdict;
pub use self::system_error::SystemError;
