//! Encoding a [`Value`]. What already has its type's variant is written as it is, and anything
//! else is fitted first.

use super::branch::exact_branch;
use super::fit::{Dialect, Fitter, check_names, encoded_default};
use super::misfit::unexpected;
use super::read::read_value;
use super::{Record, Value};
use crate::binary::{DataError, DecodeLimits, Decoder, Encoder};
use crate::schema::{self, Kind, Logical, Schema, Type};
use crate::typed::Avro;

impl Value {
    /// Writes the value as `schema`, accepting all that [`fit`](Self::fit) accepts.
    ///
    /// # Errors
    /// If the value does not fit, or nests deeper than the encoder allows.
    pub fn write(&self, out: &mut Encoder, schema: &Schema) -> Result<(), DataError> {
        write(self, out, schema.root())
    }
}

/// Writes the commonest types without a call. An unoptimised build would pay for that in stack.
#[cfg_attr(not(debug_assertions), inline(always))]
fn write(value: &Value, out: &mut Encoder, ty: Type<'_>) -> Result<(), DataError> {
    if write_common(value, out, ty) { Ok(()) } else { write_other(value, out, ty) }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn write_common(value: &Value, out: &mut Encoder, ty: Type<'_>) -> bool {
    match value {
        Value::Int(value) if matches!(ty.kind(), Kind::Int | Kind::Long) => out.int(*value),
        Value::Long(value) if matches!(ty.kind(), Kind::Long) => out.long(*value),
        Value::Double(value) if matches!(ty.kind(), Kind::Double) => out.double(*value),
        Value::String(text) if matches!((ty.kind(), ty.logical()), (Kind::String, None)) => {
            out.string(text)
        }
        _ => return false,
    }
    true
}

fn write_other(value: &Value, out: &mut Encoder, ty: Type<'_>) -> Result<(), DataError> {
    if write_exact(value, out, ty)? { Ok(()) } else { write_fitted(value, out, ty) }
}

#[cold]
fn write_fitted(value: &Value, out: &mut Encoder, ty: Type<'_>) -> Result<(), DataError> {
    let fitted = Fitter::new(Dialect::Rust).fit(value, ty)?;
    if write_common(&fitted, out, ty) || write_exact(&fitted, out, ty)? {
        Ok(())
    } else {
        Err(unexpected(value, ty))
    }
}

/// Writes what `write_common` does not. Returns false, having written nothing, if the value needs fitting.
#[cfg_attr(not(debug_assertions), inline(always))]
fn write_exact(value: &Value, out: &mut Encoder, ty: Type<'_>) -> Result<bool, DataError> {
    let written = match (value, ty.kind()) {
        (_, Kind::Union(union)) => {
            let Some((index, branch)) = exact_branch(value, union) else { return Ok(false) };
            out.count(index);
            write(value, out, branch)
        }
        (Value::Record(record), Kind::Record(definition)) if record.has_fields_of(ty) => {
            write_record(record, out, definition)
        }
        (Value::Map(_) | Value::Record(_), Kind::Record(definition)) => {
            write_by_name(value, out, ty, definition)
        }
        (Value::Array(items), Kind::Array(ty)) => {
            out.counted_array(items, |item, out| write(item, out, ty))
        }
        (Value::Map(entries), Kind::Map(ty)) => {
            out.counted_map(entries, |entry, out| write(entry, out, ty))
        }
        _ => return write_scalar(value, out, ty),
    };
    written.map(|()| true)
}

fn write_record(
    record: &Record,
    out: &mut Encoder,
    definition: schema::Record<'_>,
) -> Result<(), DataError> {
    out.enter_record(definition.fields().len())?;
    for (field, value) in definition.fields().zip(record.values()) {
        write(value, out, field.ty()).map_err(|error| error.in_field(field.name()))?;
    }
    out.leave();
    Ok(())
}

/// Parameters usually come as a map, and fitting it would copy all that it holds.
fn write_by_name(
    value: &Value,
    out: &mut Encoder,
    ty: Type<'_>,
    definition: schema::Record<'_>,
) -> Result<(), DataError> {
    check_names(value, ty, definition)?;
    out.enter_record(definition.fields().len())?;
    for field in definition.fields() {
        let written = match value.get(field.name()) {
            Some(given) => write(given, out, field.ty()),
            None => write_default(field, out),
        };
        written.map_err(|error| error.in_field(field.name()))?;
    }
    out.leave();
    Ok(())
}

/// A default keeps its bytes, even where a logical type would refuse them as a new value.
fn write_default(field: schema::Field<'_>, out: &mut Encoder) -> Result<(), DataError> {
    let (encoded, ty) = (encoded_default(field)?, field.ty());
    // The writer's own limits apply afterwards, to the whole value.
    let most = u32::MAX as usize;
    let limits =
        DecodeLimits { max_empty_items: most, max_expansion: most, ..DecodeLimits::default() };
    let value = read_value(&mut Decoder::from_slice(&encoded, limits), ty)?;
    out.count_only(|out| write_outline(&value, out, ty))?;
    out.raw(&encoded);
    Ok(())
}

/// Writes the records, arrays and maps of a value that was read as `ty`, with one byte for any scalar that takes some.
fn write_outline(value: &Value, out: &mut Encoder, ty: Type<'_>) -> Result<(), DataError> {
    match (value, ty.kind()) {
        (_, Kind::Union(union)) => {
            out.count(0);
            exact_branch(value, union)
                .map_or(Ok(()), |(_, branch)| write_outline(value, out, branch))?;
        }
        (Value::Record(record), Kind::Record(definition)) => {
            out.enter_record(definition.fields().len())?;
            for (field, value) in definition.fields().zip(record.values()) {
                write_outline(value, out, field.ty())?;
            }
            out.leave();
        }
        (Value::Array(items), Kind::Array(ty)) => {
            out.counted_array(items, |item, out| write_outline(item, out, ty))?
        }
        (Value::Map(entries), Kind::Map(ty)) => {
            out.counted_map(entries, |entry, out| write_outline(entry, out, ty))?
        }
        (_, Kind::Null | Kind::Fixed(0)) => {}
        _ => out.count(0),
    }
    Ok(())
}

fn write_scalar(value: &Value, out: &mut Encoder, ty: Type<'_>) -> Result<bool, DataError> {
    match (value, ty.kind(), ty.logical()) {
        (Value::Null, Kind::Null, _) => {}
        (Value::Boolean(value), Kind::Boolean, _) => out.boolean(*value),
        (Value::Float(value), Kind::Float, _) => out.float(*value),
        (Value::Bytes(bytes), Kind::Bytes, None) => out.shared_bytes(bytes),
        (Value::Enum(symbol), ..) if symbol.schema.root().is(ty) => out.count(symbol.position),
        (Value::Fixed(fixed), ..) if fixed.schema.root().is(ty) => out.raw(&fixed.bytes),
        (Value::Uuid(id), Kind::String, _) => id.encode(out)?,
        (Value::String(text), Kind::String, _) if value.is_upper_case_uuid() => out.string(text),
        (Value::Decimal(number), _, Some(Logical::Decimal { precision, scale }))
            if number.scale() != scale as i32 || number.precision() > precision =>
        {
            return Ok(false);
        }
        (_, kind, Some(logical)) if value.is_logical(logical) => match (value.as_count(), kind) {
            (Some((_, count)), _) => out.long(count),
            (None, Kind::Bytes) => out.bytes(&value.to_contents(ty)?),
            (None, _) => out.raw(&value.to_contents(ty)?),
        },
        _ => return Ok(false),
    }
    Ok(true)
}
