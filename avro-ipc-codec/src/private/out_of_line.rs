//! The field methods of [`Codec`] as real calls.
//!
//! Wide records use these. With hundreds of fields inlined into one function, the optimiser takes minutes.

use super::{Codec, Decoder, Encoder, Fields, Result};

/// [`Codec::encode_field`].
#[inline(never)]
pub fn encode_field<C: Codec>(value: &C::Value, out: &mut Encoder, name: &str) -> Result {
    C::encode_field(value, out, name)
}

/// [`Codec::decode_field`].
#[inline(never)]
pub fn decode_field<C: Codec>(input: &mut Decoder<'_>, name: &str) -> Result<C::Value> {
    C::decode_field(input, name)
}

/// [`Codec::resolve_field`].
#[inline(never)]
pub fn resolve_field<C: Codec>(
    input: &mut Decoder<'_>,
    fields: &Fields<'_>,
    turn: usize,
    slot: &mut Option<C::Value>,
    name: &str,
) -> Result {
    C::resolve_field(input, fields, turn, slot, name)
}

/// [`Codec::field_or_default`].
#[inline(never)]
pub fn field_or_default<C: Codec>(
    input: &mut Decoder<'_>,
    fields: &Fields<'_>,
    slot: &mut Option<C::Value>,
    position: u32,
    name: &str,
) -> Result<C::Value> {
    C::field_or_default(input, fields, slot, position, name)
}
