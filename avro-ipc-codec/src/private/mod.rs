//! Support for generated code. Not a public interface.
//!
//! Generated code names everything through this module, so that users' own `Result`, `Ok` or `Box` cannot get in
//! its way.

mod describe;
mod errors;
pub mod out_of_line;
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
    Builder, FieldDef, MessageDef, NamedDef, Protocol, ProtocolDef, Schema, Step, TypeId,
};
#[cfg(feature = "bigdecimal")]
pub use bigdecimal;
#[cfg(feature = "chrono")]
pub use chrono;
pub use describe::{add_field, default_json, finish_protocol, generic_name, named};
pub use errors::{DeclaredErrors, ErrorRecord, show_error};
#[cfg(feature = "jiff")]
pub use jiff;
#[cfg(feature = "rust_decimal")]
pub use rust_decimal;
#[cfg(feature = "serde")]
pub use serde;
pub use source::Source;
#[cfg(feature = "uuid")]
pub use uuid;

pub use crate::binary::DataError;
pub use crate::binary::{Decoder, Encoder, first_step, wrong_plan};
pub use crate::logical;
pub use crate::logical::mapped::{Mapped, WithLogical};
pub use crate::typed::Avro;
pub use crate::typed::codec::{Codec, LargeFixed};
pub use crate::typed::containers::{ArrayOf, MapOf, NullFirst, NullLast};
pub use crate::typed::fields::Fields;

/// What the serde attributes of generated types name.
#[cfg(feature = "serde")]
pub mod serde_forms {
    pub use crate::value::serde_generated::*;
}

/// The result of encoding or decoding, unless told otherwise.
pub type Result<T = (), E = DataError> = std::result::Result<T, E>;

/// Generates the data types of `.avpr`, `.avdl` and `.avsc` files, and leaves out their services.
///
/// It takes the files and options of `avro_ipc::include_protocol!`. Paths are relative to the directory of the crate's
/// `Cargo.toml`.
#[macro_export]
macro_rules! include_protocol {
    ($($arguments:tt)*) => {
        $crate::private::include_protocol! { $crate types_only, $($arguments)* }
    };
}
