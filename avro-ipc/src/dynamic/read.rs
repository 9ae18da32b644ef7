//! Decoding to a [`Value`], straight or by a plan.
//!
//! The functions that recurse are kept apart from those that do the work on scalars, so that a
//! level of nesting takes little stack.

use super::annotated::needs_its_name;
use super::{Record, Symbol, Value};
use crate::codec::{DataError, Decoder, decode_map, wrong_plan};
use crate::schema::plan::{Action, FieldDefault, FieldStep};
use crate::schema::{self, Kind, Logical, Plan, Schema, Step, Type, Union};

impl Value {
    /// Reads one value as `reader`. A `plan` made for that reader resolves it from the writer's
    /// schema; `None` means that it was written with `reader` itself.
    ///
    /// # Errors
    /// If the input is malformed, exceeds the decoder's limits, or does not resolve.
    pub fn read(
        input: &mut Decoder<'_>,
        reader: &Schema,
        plan: Option<&Plan>,
    ) -> Result<Self, DataError> {
        match plan {
            Some(plan) => resolve(input, reader.root(), plan.root()),
            None => read(input, reader.root()),
        }
    }
}

pub(super) fn read(input: &mut Decoder<'_>, ty: Type<'_>) -> Result<Value, DataError> {
    match ty.kind() {
        Kind::Record(record) => read_record(input, ty, record),
        Kind::Array(items) => input.array(|input| read(input, items)).map(Value::Array),
        Kind::Map(values) => decode_map(input, |input| read(input, values)).map(Value::Map),
        Kind::Union(union) => {
            let index = input.branch(union.branches().len())?;
            read_branch(input, union, index, read)
        }
        kind => read_scalar(input, ty, kind),
    }
}

#[inline]
fn read_scalar(input: &mut Decoder<'_>, ty: Type<'_>, kind: Kind<'_>) -> Result<Value, DataError> {
    if let Some(logical) = ty.logical() {
        return read_logical(input, ty, logical);
    }
    Ok(match kind {
        Kind::Boolean => Value::Boolean(input.boolean()?),
        Kind::Int => Value::Int(input.int()?),
        Kind::Long => Value::Long(input.long()?),
        Kind::Float => Value::Float(input.float()?),
        Kind::Double => Value::Double(input.double()?),
        Kind::Bytes => Value::Bytes(input.bytes()?),
        Kind::String => Value::String(input.str()?.to_owned()),
        Kind::Enum(symbols) => symbol(ty, input.symbol(symbols.symbols().len())?),
        Kind::Fixed(size) => Value::fixed(input.fixed(size)?, ty),
        _ => Value::Null,
    })
}

fn read_logical(
    input: &mut Decoder<'_>,
    ty: Type<'_>,
    logical: Logical,
) -> Result<Value, DataError> {
    let count = match ty.kind() {
        Kind::Int => input.int()?.into(),
        Kind::Long => input.long()?,
        Kind::Fixed(size) => return Value::from_contents(input.fixed(size)?, ty),
        Kind::Bytes => return Value::from_contents(input.byte_slice()?, ty),
        // Most writers do not check their UUIDs, and a tool that shows data has to show those too.
        _ => return input.str().map(|text| text.parse().map_or_else(|_| text.into(), Value::Uuid)),
    };
    Ok(Value::from_count(logical, count).unwrap_or(Value::Long(count)))
}

pub(super) fn symbol(ty: Type<'_>, position: usize) -> Value {
    Value::Enum(Symbol { schema: ty.to_schema(), position })
}

pub(super) fn record(ty: Type<'_>, values: Vec<Value>) -> Value {
    Value::Record(Record { schema: ty.to_schema(), values: values.into() })
}

fn read_record(
    input: &mut Decoder<'_>,
    ty: Type<'_>,
    definition: schema::Record<'_>,
) -> Result<Value, DataError> {
    input.enter()?;
    let mut values = Vec::with_capacity(definition.fields().len());
    // A record takes memory but no input of its own, just as a field of zero width does.
    let mut unpaid = 1;
    for field in definition.fields() {
        unpaid += usize::from(field.ty().is_zero_width());
        values.push(read(input, field.ty()).map_err(|error| error.in_field(field.name()))?);
    }
    input.count_empty_values(unpaid)?;
    input.leave();
    Ok(record(ty, values))
}

#[inline]
fn read_branch(
    input: &mut Decoder<'_>,
    union: Union<'_>,
    index: usize,
    read: impl FnOnce(&mut Decoder<'_>, Type<'_>) -> Result<Value, DataError>,
) -> Result<Value, DataError> {
    let branch = union.branch(index).ok_or_else(wrong_plan)?;
    let value = read(input, branch);
    if needs_its_name(branch, union) { keep_name(&value?, branch) } else { value }
}

#[cold]
pub(super) fn keep_name(value: &Value, branch: Type<'_>) -> Result<Value, DataError> {
    Ok(Value::fixed(&value.to_contents(branch)?, branch))
}

fn resolve(input: &mut Decoder<'_>, ty: Type<'_>, step: Step<'_>) -> Result<Value, DataError> {
    match (step.action(), ty.kind()) {
        (Action::Same, _) => read(input, ty),
        (Action::Record { fields, defaults }, Kind::Record(_)) => {
            resolve_record(input, ty, step, fields, defaults)
        }
        (Action::Array { items: next, .. }, Kind::Array(items)) => {
            input.array(|input| resolve(input, items, step.step(*next))).map(Value::Array)
        }
        (Action::Map(next), Kind::Map(values)) => {
            decode_map(input, |input| resolve(input, values, step.step(*next))).map(Value::Map)
        }
        (Action::WriterUnion(branches), _) => {
            let next = branches[input.branch(branches.len())?];
            resolve(input, ty, step.step(next))
        }
        (Action::ReaderBranch { index, step: next }, Kind::Union(union)) => {
            read_branch(input, union, *index as usize, |input, branch| {
                resolve(input, branch, step.step(*next))
            })
        }
        (action, _) => resolve_scalar(input, ty, action),
    }
}

fn resolve_scalar(
    input: &mut Decoder<'_>,
    ty: Type<'_>,
    action: &Action,
) -> Result<Value, DataError> {
    Ok(match (action, ty.kind()) {
        (Action::FromInt, Kind::Float) => Value::Float(input.int()? as f32),
        (Action::FromInt, Kind::Double) => Value::Double(input.int()?.into()),
        (Action::FromLong, Kind::Float) => Value::Float(input.long()? as f32),
        (Action::FromLong, Kind::Double) => Value::Double(input.long()? as f64),
        (Action::FromFloat, Kind::Double) => Value::Double(input.float()?.into()),
        (Action::Enum(positions), Kind::Enum(symbols)) => {
            let position = *positions[input.symbol(positions.len())?].as_ref()? as usize;
            symbols.symbol(position).ok_or_else(wrong_plan)?;
            symbol(ty, position)
        }
        (Action::Fail(mismatch), _) => return Err(mismatch.into()),
        _ => return Err(wrong_plan()),
    })
}

fn resolve_record(
    input: &mut Decoder<'_>,
    ty: Type<'_>,
    step: Step<'_>,
    fields: &[FieldStep],
    defaults: &[FieldDefault],
) -> Result<Value, DataError> {
    input.enter()?;
    let definition = ty.as_record().ok_or_else(wrong_plan)?;
    let mut values = Vec::new();
    values.resize_with(definition.fields().len(), Value::default);
    let mut unpaid = 1;
    for written in fields {
        match *written {
            FieldStep::Read { slot, step: next } => {
                let field = definition.field(slot as usize).ok_or_else(wrong_plan)?;
                let before = input.remaining();
                values[slot as usize] = resolve(input, field.ty(), step.step(next))
                    .map_err(|error| error.in_field(field.name()))?;
                unpaid += usize::from(input.remaining() == before);
            }
            FieldStep::Skip(skip) => input.skip(step, skip)?,
        }
    }
    fill_defaults(input, definition, defaults, &mut values)?;
    input.count_empty_values(unpaid)?;
    input.leave();
    Ok(record(ty, values))
}

fn fill_defaults(
    input: &mut Decoder<'_>,
    definition: schema::Record<'_>,
    defaults: &[FieldDefault],
    values: &mut [Value],
) -> Result<(), DataError> {
    for FieldDefault { slot, bytes } in defaults {
        let field = definition.field(*slot as usize).ok_or_else(wrong_plan)?;
        values[*slot as usize] = input
            .default_value(bytes, |input| read(input, field.ty()))
            .map_err(|error| error.in_field(field.name()))?;
    }
    Ok(())
}
