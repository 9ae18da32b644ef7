//! Reading a record whose writer had other fields than the reader.
//!
//! Generated code walks [`Fields::unchanged`], putting each value in a slot, and then takes a default for each slot that
//! is still empty. Only the reading of an unchanged field is inlined, which keeps that loop tight.

use avro_ipc_schema::Step;
use avro_ipc_schema::plan::{Action, FieldDefault, FieldStep, StepId};

use super::{Codec, Result};
use crate::codec::{Decoder, wrong_plan};

/// The plan for one record, while it is being read.
pub struct Fields<'p> {
    /// [`FieldStep::unchanged_slot`] of each of the writer's fields, in order.
    pub unchanged: &'p [u8],
    step: Step<'p>,
    remaining_at_start: usize,
}

impl<'p> Fields<'p> {
    /// Enters a record of `N` fields.
    #[inline(always)]
    pub fn start<const N: usize>(input: &mut Decoder<'_>, step: Step<'p>) -> Result<Self> {
        let (step, unchanged) = match step.action() {
            Action::Record { unchanged, .. } => (step, &**unchanged),
            _ => follow::<N>(input, step)?,
        };
        input.enter()?;
        Ok(Self { unchanged, step, remaining_at_start: input.remaining() })
    }

    /// What becomes of the writer's field at `position`.
    #[inline(always)]
    pub fn written(&self, position: usize) -> FieldStep {
        written(self.step, position)
    }

    /// Passes over a written field that has no slot.
    #[inline(always)]
    pub fn skip(&self, input: &mut Decoder<'_>, field: FieldStep) -> Result {
        skip(input, self.step, field)
    }

    /// Leaves the record.
    #[inline(always)]
    pub fn finish(self, input: &mut Decoder<'_>) -> Result {
        input.leave();
        if input.remaining() == self.remaining_at_start {
            input.count_empty_values(1)
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub(super) fn read<C: Codec + ?Sized>(
        &self,
        input: &mut Decoder<'_>,
        id: StepId,
    ) -> Result<C::Value> {
        read_field::<C>(input, self.step, id)
    }

    #[inline(always)]
    pub(super) fn default<C: Codec + ?Sized>(
        &self,
        input: &mut Decoder<'_>,
        position: u32,
    ) -> Result<C::Value> {
        read_default::<C>(input, self.step, position)
    }
}

#[cold]
fn follow<'p, const N: usize>(
    input: &mut Decoder<'_>,
    step: Step<'p>,
) -> Result<(Step<'p>, &'p [u8])> {
    let step = input.follow(step)?;
    match step.action() {
        Action::Record { unchanged, .. } => Ok((step, unchanged)),
        // Calling `decode` instead would force every record through memory on its way out.
        Action::Same => Ok((step, const { &in_order::<N>() })),
        _ => Err(wrong_plan()),
    }
}

const fn in_order<const N: usize>() -> [u8; N] {
    let (mut slots, mut position) = ([0; N], 0);
    while position < N {
        slots[position] = in_place(position).unchanged_slot();
        position += 1;
    }
    slots
}

const fn in_place(position: usize) -> FieldStep {
    FieldStep::Read { slot: position as u32, step: StepId::SAME }
}

#[inline(never)]
fn written(record: Step<'_>, position: usize) -> FieldStep {
    match record.action() {
        Action::Record { fields, .. } => fields[position],
        _ => in_place(position),
    }
}

#[inline(never)]
fn skip(input: &mut Decoder<'_>, record: Step<'_>, field: FieldStep) -> Result {
    match field {
        FieldStep::Skip(skip) => input.skip(record, skip),
        FieldStep::Read { .. } => Err(wrong_plan()),
    }
}

#[inline(never)]
fn read_field<C: Codec + ?Sized>(
    input: &mut Decoder<'_>,
    record: Step<'_>,
    id: StepId,
) -> Result<C::Value> {
    C::read(input, (!id.is_same()).then(|| record.step(id)))
}

#[inline(never)]
fn read_default<C: Codec + ?Sized>(
    input: &mut Decoder<'_>,
    record: Step<'_>,
    position: u32,
) -> Result<C::Value> {
    let Action::Record { defaults, .. } = record.action() else { return Err(wrong_plan()) };
    // The planner lists defaults in the order of the reader's fields.
    let found = defaults.binary_search_by_key(&position, |default: &FieldDefault| default.slot);
    input.default_value(&defaults[found.map_err(|_| wrong_plan())?].bytes, |input| {
        C::read(input, None)
    })
}
