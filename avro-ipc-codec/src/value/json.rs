//! Values as plain JSON and in Avro's JSON encoding.
//!
//! Both directions pass through a value made only of JSON's own variants. That lets the writer ask
//! the reader's code whether a union needs its tag.

use std::fmt;

use super::branch::{exact_branch, has_variant_of};
use super::fit::{Dialect, Fitter, map_entries, map_items};
use super::misfit::unexpected;
use super::{Record, Value};
use crate::binary::DataError;
use crate::schema::json::Object;
use crate::schema::{Json, Kind, Logical, Schema, Type, Union};
use crate::typed::Map;

impl Value {
    /// Reads plain JSON: Avro's JSON encoding, except that logical types are in their text form
    /// and a union needs its tag only where the value would be taken for another branch.
    ///
    /// It also takes what [`fit`](Self::fit) takes, such as a timestamp's integer.
    ///
    /// # Errors
    /// If the JSON does not fit `schema`. The error has the path of the part at fault.
    pub fn from_json(json: &Json, schema: &Schema) -> Result<Self, DataError> {
        Fitter::new(Dialect::PlainJson).fit(&from_json(json)?, schema.root())
    }

    /// Reads Avro's JSON encoding. Missing fields take their defaults.
    ///
    /// # Errors
    /// If the JSON does not fit `schema`. The error has the path of the part at fault.
    pub fn from_avro_json(json: &Json, schema: &Schema) -> Result<Self, DataError> {
        Fitter::new(Dialect::AvroJson).fit(&from_json(json)?, schema.root())
    }

    /// The plain JSON that [`from_json`](Self::from_json) reads back as this value.
    ///
    /// `Display` gives the same without a schema, but cannot tag a union outside any record.
    ///
    /// # Errors
    /// If the value does not fit `schema`.
    pub fn to_json(&self, schema: &Schema) -> Result<Json, DataError> {
        render(self, schema.root(), Dialect::PlainJson).map(into_json)
    }

    /// The value in Avro's JSON encoding.
    ///
    /// # Errors
    /// If the value does not fit `schema`.
    pub fn to_avro_json(&self, schema: &Schema) -> Result<Json, DataError> {
        render(self, schema.root(), Dialect::AvroJson).map(into_json)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&into_json(render_untyped(self, true)), f)
    }
}

pub(super) fn from_json(json: &Json) -> Result<Value, DataError> {
    match json {
        Json::Null => Ok(Value::Null),
        Json::Bool(value) => Ok(Value::Boolean(*value)),
        Json::Integer(value) => Ok(Value::Long(*value)),
        Json::BigInteger(digits) => digits.parse().map(Value::Decimal).map_err(DataError::invalid),
        Json::Float(value) => Ok(Value::Double(*value)),
        Json::String(text) => Ok(Value::String(text.clone())),
        Json::Array(items) => map_items(items, from_json),
        Json::Object(entries) => map_entries(entries.iter(), from_json),
    }
}

fn into_json(value: Value) -> Json {
    match value {
        Value::Boolean(value) => Json::Bool(value),
        Value::Long(value) => Json::Integer(value),
        Value::Double(value) => Json::Float(value),
        Value::String(text) => Json::String(text),
        Value::Array(items) => {
            let mut array = Vec::with_capacity(items.len());
            for item in items {
                array.push(into_json(item));
            }
            Json::Array(array)
        }
        Value::Map(entries) => {
            let mut object = Object::with_capacity(entries.len());
            for (key, value) in entries {
                object.insert(key, into_json(value));
            }
            Json::Object(object)
        }
        _ => Json::Null,
    }
}

/// With `trust_records`, a record's own schema tags the unions inside it, provided that it fits.
pub(super) fn render_untyped(value: &Value, trust_records: bool) -> Value {
    let inner = |value: &Value| Ok(render_untyped(value, trust_records));
    let rendered = match value {
        Value::Array(items) => map_items(items, inner),
        Value::Map(entries) => map_entries(entries.iter(), inner),
        Value::Record(record) => {
            let typed =
                trust_records.then(|| render(value, record.schema.root(), Dialect::PlainJson));
            Ok(typed.and_then(Result::ok).unwrap_or_else(|| {
                Value::object(
                    record.fields().map(|(name, value)| (name, render_untyped(value, false))),
                )
            }))
        }
        _ => Ok(render_scalar(value)),
    };
    rendered.unwrap_or_default()
}

fn render(value: &Value, ty: Type<'_>, dialect: Dialect) -> Result<Value, DataError> {
    match (value, ty.kind()) {
        (_, Kind::Union(union)) => render_union(value, union, dialect),
        (Value::Record(record), Kind::Record(_)) if record.has_fields_of(ty) => {
            render_record(record, ty, dialect)
        }
        (Value::Array(items), Kind::Array(ty)) => {
            map_items(items, |item| render(item, ty, dialect))
        }
        (Value::Map(entries), Kind::Map(ty)) => {
            map_entries(entries.iter(), |entry| render(entry, ty, dialect))
        }
        _ => render_other(value, ty, dialect),
    }
}

fn render_record(record: &Record, ty: Type<'_>, dialect: Dialect) -> Result<Value, DataError> {
    let mut entries = Map::with_capacity(record.values.len());
    let definition = ty.as_record().unwrap_or(record.definition());
    for (field, value) in definition.fields().zip(record.values()) {
        let rendered = render(value, field.ty(), dialect);
        entries.insert(field.name(), rendered.map_err(|error| error.in_field(field.name()))?);
    }
    Ok(Value::Map(entries))
}

fn render_union(value: &Value, union: Union<'_>, dialect: Dialect) -> Result<Value, DataError> {
    // A peer's value may be one that could not be written, such as a malformed UUID or a map with
    // an overlong decimal. It is shown as the branch that it was read from.
    let read_from = || {
        let is_source = |branch: &Type<'_>| {
            matches!(
                (value, branch.kind()),
                (Value::String(_), Kind::String) | (Value::Map(_), Kind::Map(_))
            )
        };
        union.branches().find(is_source).map(|branch| (branch, value))
    };
    let exact = match value {
        Value::String(_) => read_from(),
        _ => exact_branch(value, union).map(|(_, branch)| (branch, value)),
    };
    let (branch, value) = match exact {
        Some(exact) => exact,
        None => Fitter::new(Dialect::Rust)
            .choose(value, union)
            .or_else(|error| read_from().ok_or(error))?,
    };
    render(value, branch, dialect).map(|rendered| tag_if_needed(rendered, branch, union, dialect))
}

fn tag_if_needed(rendered: Value, branch: Type<'_>, union: Union<'_>, dialect: Dialect) -> Value {
    if needs_tag(&rendered, branch, union, dialect) {
        Value::object([(branch.label(), rendered)])
    } else {
        rendered
    }
}

/// Whether `rendered`, a value of `branch`, would not be read back as that branch without a tag.
pub(super) fn needs_tag(
    rendered: &Value,
    branch: Type<'_>,
    union: Union<'_>,
    dialect: Dialect,
) -> bool {
    let reads_back = |(chosen, contents): (Type<'_>, &Value)| {
        chosen.is(branch) && std::ptr::eq(contents, rendered)
    };
    let is_clear = rendered.is_null()
        || dialect == Dialect::PlainJson
            && Fitter::new(dialect).choose(rendered, union).is_ok_and(reads_back);
    !is_clear
}

/// Renders a scalar, or fits a value that lacks its type's variant and renders that.
fn render_other(value: &Value, ty: Type<'_>, dialect: Dialect) -> Result<Value, DataError> {
    let is_as_read = match (value, ty.logical()) {
        (Value::String(_), _) => matches!(ty.kind(), Kind::String),
        (Value::Decimal(number), Some(Logical::Decimal { scale, .. })) => {
            number.scale() == scale as i32
        }
        _ => value.schema().map_or_else(|| has_variant_of(value, ty), |own| own.root().is(ty)),
    };
    if !is_as_read {
        let fitted = Fitter::new(Dialect::Rust).fit(value, ty)?;
        return if has_variant_of(&fitted, ty) {
            render(&fitted, ty, dialect)
        } else {
            Err(unexpected(value, ty))
        };
    }
    Ok(match (dialect, ty.kind(), value.as_count()) {
        (Dialect::AvroJson, _, Some((_, count))) => Value::Long(count),
        (Dialect::AvroJson, Kind::Bytes | Kind::Fixed(_), _) => {
            bytes_as_text(&value.to_contents(ty)?)
        }
        _ => render_scalar(value),
    })
}

pub(super) fn render_scalar(value: &Value) -> Value {
    match value {
        Value::Int(value) => Value::Long((*value).into()),
        Value::Float(value) => real(shortest_double(*value)),
        Value::Double(value) => real(*value),
        Value::Bytes(bytes) => bytes_as_text(bytes),
        Value::Enum(symbol) => symbol.as_str().into(),
        Value::Fixed(fixed) => Value::from_contents(&fixed.bytes, fixed.schema.root())
            .ok()
            .and_then(|logical| logical.logical_text())
            .map_or_else(|| bytes_as_text(&fixed.bytes), Value::String),
        _ => match (value.logical_text(), value.as_count()) {
            (Some(text), _) => Value::String(text),
            (None, Some((_, count))) => Value::Long(count),
            (None, None) => value.clone(),
        },
    }
}

fn bytes_as_text(bytes: &[u8]) -> Value {
    Value::String(bytes.iter().copied().map(char::from).collect())
}

/// JSON has no number that is not finite, so those are strings.
fn real(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => Value::Double(value),
    }
}

/// The double that prints as `value` does: 0.1 rather than 0.10000000149011612.
fn shortest_double(value: f32) -> f64 {
    value
        .to_string()
        .parse()
        .ok()
        .filter(|&short: &f64| short as f32 == value)
        .unwrap_or(value.into())
}
