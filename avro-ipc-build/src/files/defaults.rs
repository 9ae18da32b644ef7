//! Rust expressions for the defaults of fields.

use avro_ipc_schema::{Field, Json, Kind, Logical, Type};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::libraries::Libraries;
use crate::description::Ty;

const FOLLOWED_DEFAULTS: u8 = 3;

/// The default of `field`, if it has one that its Rust type can hold.
pub(super) fn expression(field: Field<'_>, ty: &Ty, libraries: &Libraries) -> Option<TokenStream> {
    let encoded = field.encoded_default().ok()?;
    if !suits_logical_types(field.ty(), field.default()?, libraries, FOLLOWED_DEFAULTS) {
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
fn suits_logical_types(ty: Type<'_>, value: &Json, libraries: &Libraries, follow: u8) -> bool {
    match (ty.kind(), ty.logical(), value) {
        (Kind::String, Some(Logical::Uuid), Json::String(text)) => is_uuid(text),
        (_, Some(Logical::Decimal { precision, scale }), Json::String(_)) => {
            value.as_bytes().as_deref().and_then(unscaled).is_some_and(|unscaled| {
                fits_precision(unscaled, precision)
                    && libraries.hold_decimal(unscaled, scale.into())
            })
        }
        (_, Some(Logical::BigDecimal), Json::String(_)) => (value.as_bytes().as_deref())
            .and_then(big_decimal)
            .is_some_and(|(unscaled, scale)| libraries.hold_decimal(unscaled, scale)),
        (_, Some(logical), Json::Integer(count)) => libraries.hold_count(logical, *count),
        (_, Some(logical), Json::Float(count)) => libraries.hold_count(logical, *count as i64),
        (Kind::Array(items), _, Json::Array(values)) => {
            values.iter().all(|value| suits_logical_types(items, value, libraries, follow))
        }
        (Kind::Map(items), _, Json::Object(values)) => {
            values.values().all(|value| suits_logical_types(items, value, libraries, follow))
        }
        (Kind::Union(union), ..) => {
            // A plain string takes any text, so the branches from it on have no say in one.
            let takes_any = |branch: &Type<'_>| {
                matches!(
                    (branch.kind(), branch.logical(), value),
                    (Kind::String, None, Json::String(_))
                )
            };
            let mut candidates = union.branches().take_while(|branch| !takes_any(branch));
            candidates.all(|branch| suits_logical_types(branch, value, libraries, follow))
        }
        (Kind::Record(record), _, Json::Object(values)) => record.fields().all(|field| {
            match values.get(field.name()) {
                Some(value) => suits_logical_types(field.ty(), value, libraries, follow),
                // Defaults can refer to each other in a cycle, so nested ones are followed only to a fixed depth.
                None => field.default().is_some_and(|own| {
                    (follow > 0 || is_flat(own))
                        && suits_logical_types(field.ty(), own, libraries, follow.saturating_sub(1))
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

/// The number in big-endian two's complement `bytes`.
fn unscaled(bytes: &[u8]) -> Option<i128> {
    let (&first, rest) = bytes.split_first()?;
    let push = |value: i128, &byte: &u8| value.checked_mul(256)?.checked_add(byte.into());
    rest.iter().try_fold(i128::from(first as i8), push)
}

fn fits_precision(unscaled: i128, precision: u32) -> bool {
    10u128.checked_pow(precision).is_none_or(|bound| unscaled.unsigned_abs() < bound)
}

/// The unscaled integer and the scale of a `big-decimal`, if its length and its scale each take one byte.
fn big_decimal(contents: &[u8]) -> Option<(i128, i64)> {
    let [length @ ..0x80, digits @ .., scale @ ..0x80] = contents else { return None };
    let zigzag = |byte: u8| i64::from(byte >> 1) ^ -i64::from(byte & 1);
    (zigzag(*length) == digits.len() as i64).then_some((unscaled(digits)?, zigzag(*scale)))
}
