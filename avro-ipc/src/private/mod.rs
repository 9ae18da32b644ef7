//! Support for generated code. Not a public interface.
//!
//! It adds what clients and servers need to the codec's support for data types.

mod dyn_service;
mod errors;
mod service;
mod thrown;

pub use avro_ipc_codec::private::*;
pub use dyn_service::{DynCall, call_handler, call_infallible_handler};
pub use errors::{Catches, Throws, with_errors};
pub use service::{
    Erased, FromService, Owned, Pointer, no_such_message, proxy, read_reply, respond, same_protocol,
};
pub use thrown::{Find, NeverFound, Thrown, catch};

pub use crate::layer::RpcLayer;
pub use crate::{
    Call, Channel, Context, Error, Reply, ReplyFuture, Request, Requestor, Responder, SystemError,
};

/// Generates types, a service trait, a client and a server from `.avpr`, `.avdl` and `.avsc` files.
///
/// Paths are relative to the directory of the crate's `Cargo.toml`. Editing a file or one of its imports rebuilds the
/// crate. A type that several of the files define is generated once. Options follow the files:
///
/// | Option | Effect |
/// |---|---|
/// | `include_dir("dir")` | Also looks there for IDL imports. |
/// | `derive(Eq, Hash)` | Derives more traits for every data type. |
/// | `serde` | Implements serde's traits, with the schema's defaults and plain JSON. Needs the feature `serde`. |
/// | `logical_types(uuid, chrono, rust_decimal)` | Uses these crates' types, or those of `jiff` and `bigdecimal`, for logical types. Needs the features of those names. |
/// | `idempotent("getUser")` | Lets calls of these messages be retried, with no change to the protocol's text. |
/// | `attribute("com.acme.User" = #[non_exhaustive])` | Adds an attribute to a type, a field (`"com.acme.User.id"`) or all types (`"*"`). |
/// | `map_type("com.acme.Id" = crate::Id)` | Uses your own type, which implements `Avro`. |
/// | `map_namespace("com.acme.common" = crate::common)` | Uses types that were generated in another module. |
#[macro_export]
macro_rules! include_protocol {
    ($($arguments:tt)*) => {
        $crate::private::include_protocol! { $crate, $($arguments)* }
    };
}
