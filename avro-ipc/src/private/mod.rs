//! Support for generated code. Not a public interface.
//!
//! Generated code names everything through this module, so that users' own `Result`, `Ok` or `Box` cannot get in
//! its way.

mod codecs;
mod describe;
mod fields;
pub mod out_of_line;
#[cfg(feature = "serde")]
pub mod serde_fixed;
mod service;
mod source;

pub use std::borrow::Borrow;
pub use std::boxed::Box;
pub use std::convert::{AsRef, From, Infallible, Into};
pub use std::default::Default;
pub use std::fmt;
pub use std::option::Option::{self, None, Some};
pub use std::result::Result::{Err, Ok};
pub use std::string::String;
pub use std::sync::{Arc, LazyLock};
pub use std::vec::Vec;

pub use avro_ipc_macros::include_protocol;
pub use avro_ipc_schema::{
    Builder, FieldDef, MessageDef, NamedDef, Protocol, ProtocolDef, Step, TypeId,
};
pub use codecs::{ArrayOf, Codec, LargeFixed, MapOf, NullFirst, NullLast};
pub use describe::{add_field, default_json, finish_protocol, generic_name, named};
pub use fields::Fields;
#[cfg(feature = "serde")]
pub use serde;
pub use service::{
    ErrorRecord, Throws, no_such_message, read_reply, respond, same_protocol, with_errors,
};
pub use source::Source;

pub use crate::codec::{Decoder, Encoder, first_step, wrong_plan};
pub use crate::layer::RpcLayer;
pub use crate::{
    Avro, Call, Channel, DataError, Error, Reply, ReplyFuture, Request, Requestor, Responder,
    SystemError,
};

/// The result of encoding or decoding, unless told otherwise.
pub type Result<T = (), E = DataError> = std::result::Result<T, E>;

/// Generates types, a service trait, a client and a server from `.avpr`, `.avdl` and `.avsc` files.
///
/// Paths are relative to the directory of the crate's `Cargo.toml`. Editing a file or one of its imports rebuilds the
/// crate. A type that several of the files define is generated once. Options follow the files:
///
/// | Option | Effect |
/// |---|---|
/// | `include_dir("dir")` | Also looks there for IDL imports. |
/// | `derive(Eq, Hash)` | Derives more traits for every data type. |
/// | `serde` | Derives serde's traits, under the Avro names. Needs the feature `serde`. |
/// | `attribute("com.acme.User" = #[non_exhaustive])` | Adds an attribute to a type, a field (`"com.acme.User.id"`) or all types (`"*"`). |
/// | `map_type("com.acme.Id" = crate::Id)` | Uses your own type, which implements `Avro`. |
/// | `map_namespace("com.acme.common" = crate::common)` | Uses types that were generated in another module. |
#[macro_export]
macro_rules! include_protocol {
    ($($arguments:tt)*) => {
        $crate::private::include_protocol! { $crate, $($arguments)* }
    };
}
