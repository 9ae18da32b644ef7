//! Decoding to a [`Value`], straight or by a plan.
//!
//! Values are decoded into the slot where they will stay: handing each up through the `Result`s of
//! several functions takes longer than decoding it. The functions that recurse are kept apart from
//! those for the rarer types, so that a level of nesting takes little stack.

use super::annotated::needs_its_name;
use super::{Record, Symbol, Value};
use crate::binary::{DataError, DecodeLimits, Decoder, Tally, stack, wrong_plan};
use crate::schema::plan::{Action, FieldDefault, FieldStep};
use crate::schema::{self, Kind, Logical, Plan, Schema, Step, Type, Union};
use crate::typed::decode_map;

type Filled = Result<(), DataError>;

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
            Some(plan) => filled(|slot| resolve(input, reader.root(), plan.root(), slot)),
            None => read_value(input, reader.root()),
        }
    }
}

impl Tally {
    /// Checks that the counted value, encoded in `len` bytes, can be read within `limits`: both as the Rust type that
    /// was written and as a [`Value`].
    ///
    /// # Errors
    /// The limit that a reader would report.
    #[inline]
    pub fn check(&self, len: usize, limits: DecodeLimits) -> Result<(), DataError> {
        self.charge::<Value>(len, limits)
    }
}

#[inline]
pub(super) fn read_value(input: &mut Decoder<'_>, ty: Type<'_>) -> Result<Value, DataError> {
    filled(|slot| read(input, ty, slot))
}

#[inline]
fn filled(fill: impl FnOnce(&mut Value) -> Filled) -> Result<Value, DataError> {
    let mut value = Value::Null;
    fill(&mut value)?;
    Ok(value)
}

/// Fills a slot that holds `Null`, which needs no dropping.
#[inline]
fn put(slot: &mut Value, value: Value) {
    std::mem::forget(std::mem::replace(slot, value));
}

/// Reads the commonest types without a call. An unoptimised build would pay for that in stack.
#[cfg_attr(not(debug_assertions), inline(always))]
fn read(input: &mut Decoder<'_>, ty: Type<'_>, slot: &mut Value) -> Filled {
    match (ty.kind(), ty.logical()) {
        (Kind::Int, None) => input.int().map(|value| put(slot, Value::Int(value))),
        (Kind::Long, None) => input.long().map(|value| put(slot, Value::Long(value))),
        (Kind::Double, _) => input.double().map(|value| put(slot, Value::Double(value))),
        (Kind::Record(definition), _) => read_record(input, ty, definition, slot),
        _ => read_other(input, ty, slot),
    }
}

fn read_other(input: &mut Decoder<'_>, ty: Type<'_>, slot: &mut Value) -> Filled {
    match ty.kind() {
        Kind::Array(items) => read_array(input, slot, |input, slot| read(input, items, slot)),
        Kind::Map(values) => decode_map(input, |input| read_value(input, values))
            .map(|entries| put(slot, Value::Map(entries))),
        Kind::Union(union) => {
            let branch =
                union.branch(input.branch(union.branches().len())?).ok_or_else(wrong_plan)?;
            read(input, branch, slot)?;
            count_and_keep_name(input, slot, branch, union)
        }
        _ => read_scalar(input, ty, slot),
    }
}

fn read_array(
    input: &mut Decoder<'_>,
    slot: &mut Value,
    fill: impl Fn(&mut Decoder<'_>, &mut Value) -> Filled,
) -> Filled {
    let items = input.array_by(|input, items| {
        let index = items.len();
        items.resize_with(index + 1, || Value::Null);
        fill(input, &mut items[index])
    })?;
    put(slot, Value::Array(items));
    Ok(())
}

#[inline]
fn read_scalar(input: &mut Decoder<'_>, ty: Type<'_>, slot: &mut Value) -> Filled {
    match (ty.kind(), ty.logical()) {
        (_, Some(logical)) => {
            count_logical(input, ty)?;
            put(slot, read_logical(input, ty, logical)?);
        }
        (Kind::Boolean, _) => put(slot, Value::Boolean(input.boolean()?)),
        (Kind::Float, _) => put(slot, Value::Float(input.float()?)),
        (Kind::Bytes, _) => put(slot, Value::Bytes(input.bytes()?)),
        (Kind::String, _) => put(slot, Value::String(input.owned_str()?)),
        (Kind::Enum(symbols), _) => put(slot, symbol(ty, input.symbol(symbols.symbols().len())?)),
        (Kind::Fixed(size), _) => {
            let bytes = input.fixed(size)?;
            input.count_allocation(size)?;
            put(slot, Value::fixed(bytes, ty));
        }
        _ => {}
    }
    Ok(())
}

/// Counts the allocation of the logical value that comes next, if it will have one.
fn count_logical(input: &mut Decoder<'_>, ty: Type<'_>) -> Filled {
    /// UUIDs, durations and decimals of up to this many bytes are held in place.
    const IN_PLACE: usize = 16;
    let allocation = match ty.kind() {
        Kind::Fixed(size) if size > IN_PLACE => input.clone().fixed(size)?.len(),
        Kind::Bytes => match input.clone().byte_slice()?.len() {
            ..=IN_PLACE => 0,
            len => len,
        },
        // A UUID stays a string unless it is in the usual form, and finding that out would parse it twice.
        Kind::String => input.clone().byte_slice()?.len(),
        _ => 0,
    };
    input.count_allocation(allocation)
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
        _ => return input.str().map(Value::from_uuid_string),
    };
    Ok(Value::from_count(logical, count).unwrap_or(Value::Long(count)))
}

#[inline]
pub(super) fn symbol(ty: Type<'_>, position: usize) -> Value {
    Value::Enum(Symbol { schema: ty.to_schema(), position })
}

#[inline]
pub(super) fn record(ty: Type<'_>, values: Vec<Value>) -> Value {
    Value::Record(Record { values: values.into(), schema: ty.to_schema() })
}

/// Turns the value of `branch` into a [`Value::Fixed`] if only its name tells it from another's.
#[inline]
pub(super) fn keep_name(value: &mut Value, branch: Type<'_>, union: Union<'_>) -> Filled {
    #[cold]
    fn name(value: &mut Value, branch: Type<'_>) -> Filled {
        *value = Value::fixed(&value.to_contents(branch)?, branch);
        Ok(())
    }

    if needs_its_name(branch, union) { name(value, branch) } else { Ok(()) }
}

#[inline]
fn count_and_keep_name(
    input: &mut Decoder<'_>,
    value: &mut Value,
    branch: Type<'_>,
    union: Union<'_>,
) -> Filled {
    if !needs_its_name(branch, union) {
        return Ok(());
    }
    input.count_allocation(branch.fixed_size().unwrap_or(0))?;
    keep_name(value, branch, union)
}

/// Allocates a record's fields before they are read. A peer's schema can describe a vast number of
/// fields that take no input, so all are counted against the limits. The `defaults` are counted when
/// they are decoded.
#[inline]
fn empty_slots(
    input: &mut Decoder<'_>,
    definition: schema::Record<'_>,
    defaults: usize,
) -> Result<Vec<Value>, DataError> {
    input.count_empty_values(definition.fields().len().saturating_sub(defaults))?;
    input.count_expansion::<Value>(definition.fields().len())?;
    input.count_allocation(definition.fields().len() * size_of::<Value>())?;
    Ok(definition.fields().map(|_| Value::Null).collect())
}

fn read_record(
    input: &mut Decoder<'_>,
    ty: Type<'_>,
    definition: schema::Record<'_>,
    slot: &mut Value,
) -> Filled {
    if stack::is_short_for::<Value>() {
        return stack::grow::<Value, _>(|| read_record(input, ty, definition, slot));
    }
    input.enter()?;
    let mut values = empty_slots(input, definition, 0)?;
    for (field, slot) in definition.fields().zip(&mut values) {
        read(input, field.ty(), slot).map_err(|error| error.in_field(field.name()))?;
    }
    input.leave();
    put(slot, record(ty, values));
    Ok(())
}

#[inline]
fn resolve(input: &mut Decoder<'_>, ty: Type<'_>, step: Step<'_>, slot: &mut Value) -> Filled {
    match step.action() {
        Action::Record { fields, defaults, .. } => {
            resolve_record(input, ty, step, fields, defaults, slot)
        }
        _ => resolve_other(input, ty, step, slot),
    }
}

fn resolve_other(
    input: &mut Decoder<'_>,
    ty: Type<'_>,
    step: Step<'_>,
    slot: &mut Value,
) -> Filled {
    match (step.action(), ty.kind()) {
        (Action::Same, _) => read(input, ty, slot),
        (Action::Array { items: next, .. }, Kind::Array(items)) => {
            read_array(input, slot, |input, slot| resolve(input, items, step.step(*next), slot))
        }
        (Action::Map(next), Kind::Map(values)) => {
            decode_map(input, |input| filled(|slot| resolve(input, values, step.step(*next), slot)))
                .map(|entries| put(slot, Value::Map(entries)))
        }
        (Action::WriterUnion(_), _) => {
            input.follow(step).and_then(|step| resolve(input, ty, step, slot))
        }
        (Action::ReaderBranch { index, step: next }, Kind::Union(union)) => {
            let branch = union.branch(*index as usize).ok_or_else(wrong_plan)?;
            resolve(input, branch, step.step(*next), slot)?;
            count_and_keep_name(input, slot, branch, union)
        }
        _ => resolve_scalar(input, ty, step, slot),
    }
}

fn resolve_scalar(
    input: &mut Decoder<'_>,
    ty: Type<'_>,
    step: Step<'_>,
    slot: &mut Value,
) -> Filled {
    match ty.kind() {
        Kind::Float => put(slot, Value::Float(input.read_by(Some(step))?)),
        Kind::Double => put(slot, Value::Double(input.read_by(Some(step))?)),
        Kind::Enum(symbols) => {
            let position = input.resolve_symbol(step, symbols.symbols().len())?;
            symbols.symbol(position).ok_or_else(wrong_plan)?;
            put(slot, symbol(ty, position));
        }
        _ => return Err(input.follow(step).err().unwrap_or_else(wrong_plan)),
    }
    Ok(())
}

fn resolve_record(
    input: &mut Decoder<'_>,
    ty: Type<'_>,
    step: Step<'_>,
    fields: &[FieldStep],
    defaults: &[FieldDefault],
    slot: &mut Value,
) -> Filled {
    if stack::is_short_for::<Value>() {
        return stack::grow::<Value, _>(|| resolve_record(input, ty, step, fields, defaults, slot));
    }
    input.enter()?;
    let definition = ty.as_record().ok_or_else(wrong_plan)?;
    let mut values = empty_slots(input, definition, defaults.len())?;
    for written in fields {
        match *written {
            FieldStep::Read { slot, step: next } => {
                let field = definition.field(slot as usize).ok_or_else(wrong_plan)?;
                let slot = &mut values[slot as usize];
                let outcome = if next.is_same() {
                    read(input, field.ty(), slot)
                } else {
                    resolve(input, field.ty(), step.step(next), slot)
                };
                outcome.map_err(|error| error.in_field(field.name()))?;
            }
            FieldStep::Skip(skip) => input.skip(step, skip)?,
            FieldStep::Default(_) | FieldStep::Unpaid => break,
        }
    }
    if !defaults.is_empty() {
        fill_defaults(input, definition, defaults, &mut values)?;
    }
    input.leave();
    put(slot, record(ty, values));
    Ok(())
}

fn fill_defaults(
    input: &mut Decoder<'_>,
    definition: schema::Record<'_>,
    defaults: &[FieldDefault],
    values: &mut [Value],
) -> Filled {
    for FieldDefault { slot, bytes } in defaults {
        let field = definition.field(*slot as usize).ok_or_else(wrong_plan)?;
        input
            .default_value(bytes, |input| read(input, field.ty(), &mut values[*slot as usize]))
            .map_err(|error| error.in_field(field.name()))?;
    }
    Ok(())
}
