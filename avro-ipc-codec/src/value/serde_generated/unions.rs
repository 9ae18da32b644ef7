//! Unions that are enums in Rust.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::buffer::{Buffer, Contents, Replay};
use super::forms::{Form, Writing};
use super::{Generated, Place};
use crate::binary::{DataError, wrong_plan};
use crate::schema::{Kind, Type, Union};
use crate::value::Value;
use crate::value::fit::{Dialect, Fitter};
use crate::value::json::{needs_tag, render_untyped};
use crate::value::serde_to_value::to_buffer;

pub(super) fn write_branch<F: Form<T>, T, S: Serializer>(
    value: &T,
    out: S,
    branch: Place,
    union: Type<'_>,
) -> Result<S::Ok, S::Error> {
    // The buffer is what gets written. Writing the value again would double the work at each level of nesting.
    let value = to_buffer(&Writing::<F, T>::new(value, branch)).map_err(ser::Error::custom)?;
    let json = render_untyped(&value, false);
    if union.as_union().is_some_and(|union| needs_tag(&json, branch.ty, union, Dialect::PlainJson))
    {
        out.collect_map([(branch.ty.label(), Contents(&value))])
    } else {
        Contents(&value).serialize(out)
    }
}

/// Reads the union `U`, whose Rust variants are `variants`. `read` gets the position of the branch and its contents.
pub fn read_union<'de, U: Generated, D: Deserializer<'de>>(
    input: D,
    variants: &[&str],
    read: impl FnOnce(usize, Replay<'_, D::Error>) -> Result<U, D::Error>,
) -> Result<U, D::Error> {
    let Buffer(value) = Buffer::deserialize(input)?;
    let union = U::cached_schema().root().as_union().ok_or_else(wrong_plan);
    let chosen = union.and_then(|union| choose(&value, union, variants));
    let (position, contents) = chosen.map_err(de::Error::custom)?;
    read(position, Replay::new(contents))
}

/// Takes plain JSON, and otherwise the form that serde's derive gives an enum.
fn choose<'v>(
    value: &'v Value,
    union: Union<'_>,
    variants: &[&str],
) -> Result<(usize, &'v Value), DataError> {
    let fitter = Fitter::new(Dialect::PlainJson);
    let plain = fitter.choose(value, union);
    if let Some((position, contents)) = by_variant(value, union, variants) {
        // `{"Map": {...}}` can look like a map with that key, and only what lies deep inside tells.
        let is_plain = plain.as_ref().is_ok_and(|&(branch, value)| {
            let could_be_variant = |variant| fitter.seems_to_fit(contents, variant);
            if union.branch(position).is_some_and(could_be_variant) {
                fitter.fit(value, branch).is_ok()
            } else {
                fitter.seems_to_fit(value, branch)
            }
        });
        if !is_plain {
            return Ok((position, contents));
        }
    }
    let (branch, contents) = plain?;
    let position = union.branches().position(|other| other.is(branch)).ok_or_else(wrong_plan)?;
    Ok((position, contents))
}

/// The branch and contents of `"Null"` or `{"Variant": contents}`.
fn by_variant<'v>(
    value: &'v Value,
    union: Union<'_>,
    variants: &[&str],
) -> Option<(usize, &'v Value)> {
    let position = |name: &str| variants.iter().position(|variant| *variant == name);
    match value {
        Value::String(name) => {
            let position = position(name)?;
            matches!(union.branch(position)?.kind(), Kind::Null).then_some((position, &Value::Null))
        }
        Value::Map(entries) if entries.len() == 1 => {
            let (name, contents) = entries.iter().next()?;
            Some((position(name)?, contents))
        }
        _ => None,
    }
}
