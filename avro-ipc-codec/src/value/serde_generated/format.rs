//! Telling serde's formats apart.
//!
//! serde says only whether a format is meant for people. Where that is not enough, the name of a type has to do.

use std::any::type_name;

use serde::{Deserializer, Serializer};

use crate::binary::DataError;
use crate::value::serde_to_value;

/// Whether `out` gets what serde's derives give, and not plain JSON's forms.
///
/// Binary formats may not describe themselves, so they need every tag. `Value::from_serde` goes by Rust's types.
pub fn writes_derived_form<S: Serializer>(out: &S) -> bool {
    !out.is_human_readable() || type_name::<S>() == type_name::<serde_to_value::Serializer<false>>()
}

/// The counterpart of [`writes_derived_form`].
pub fn reads_derived_form<'de, D: Deserializer<'de>>(input: &D) -> bool {
    !input.is_human_readable() || type_name::<D::Error>() == type_name::<DataError>()
}

/// Whether the input is known to be JSON, which can be asked for a value of any type.
///
/// CSV and query strings would guess, and take the string `007` for a number. Formats that are not known to be JSON
/// are therefore told which type is wanted. They still read all that is written.
pub(super) fn is_json<'de, D: Deserializer<'de>>(input: &D) -> bool {
    input.is_human_readable() && type_name::<D::Error>().contains("json")
}
