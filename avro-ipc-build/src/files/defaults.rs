//! Rust expressions for the defaults of fields.

use avro_ipc_schema::{Field, Json, Kind, Logical, Type};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::description::Ty;

const FOLLOWED_DEFAULTS: u8 = 3;

/// The default of `field`, if it has one that its Rust type can hold.
pub(super) fn expression(field: Field<'_>, ty: &Ty) -> Option<TokenStream> {
    let encoded = field.encoded_default().ok()?;
    if !suits_logical_types(field.ty(), field.default()?, FOLLOWED_DEFAULTS) {
        return None;
    }
    if encoded.iter().all(|&byte| byte == 0) && zero_is_rust_default(field.ty()) {
        return Some(quote!(__avro::Default::default()));
    }
    let (codec, encoded) = (ty.codec(), Literal::byte_string(&encoded));
    Some(quote!(<#codec as __avro::Codec>::default(#encoded)))
}

fn zero_is_rust_default(ty: Type<'_>) -> bool {
    match ty.kind() {
        Kind::Union(union) => {
            union.branches().len() == 2
                && matches!(union.branch(0).map(Type::kind), Some(Kind::Null))
        }
        _ => ty.name().is_none() && ty.logical().is_none(),
    }
}

/// Schemas in use give UUIDs and decimals defaults such as `""`, which fit the underlying type but are no value of
/// the logical one.
fn suits_logical_types(ty: Type<'_>, value: &Json, follow: u8) -> bool {
    match (ty.kind(), ty.logical(), value) {
        (Kind::String, Some(Logical::Uuid), Json::String(text)) => is_uuid(text),
        (_, Some(Logical::Decimal { precision, .. }), Json::String(text)) => {
            fits_precision(text, precision)
        }
        (_, Some(Logical::BigDecimal), Json::String(_)) => false,
        (Kind::Array(items), _, Json::Array(values)) => {
            values.iter().all(|value| suits_logical_types(items, value, follow))
        }
        (Kind::Map(items), _, Json::Object(values)) => {
            values.values().all(|value| suits_logical_types(items, value, follow))
        }
        (Kind::Union(union), ..) => {
            union.branches().all(|branch| suits_logical_types(branch, value, follow))
        }
        (Kind::Record(record), _, Json::Object(values)) => record.fields().all(|field| {
            match values.get(field.name()) {
                Some(value) => suits_logical_types(field.ty(), value, follow),
                // Defaults can refer to each other in a cycle, so nested ones are followed only to a fixed depth.
                None => field.default().is_some_and(|own| {
                    (follow > 0 || is_flat(own))
                        && suits_logical_types(field.ty(), own, follow.saturating_sub(1))
                }),
            }
        }),
        _ => true,
    }
}

fn is_flat(value: &Json) -> bool {
    value.as_object().is_none() && value.as_array().is_none_or(<[Json]>::is_empty)
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// `text` holds one byte of a two's-complement number in each character.
fn fits_precision(text: &str, precision: u32) -> bool {
    let mut bytes = text.chars().map(|c| c as u8);
    let sign_extended = bytes.next().map(|first| i128::from(first as i8));
    let push = |value: i128, byte: u8| value.checked_mul(256)?.checked_add(byte.into());
    let value = sign_extended.and_then(|first| bytes.try_fold(first, push));
    value.is_some_and(|value| {
        10u128.checked_pow(precision).is_none_or(|bound| value.unsigned_abs() < bound)
    })
}
