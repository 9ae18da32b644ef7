//! Reading a record whose writer had other fields than the reader.
//!
//! Generated code walks [`Fields::written`], putting each value in a slot, and then takes a default for each slot that
//! is still empty. Only the reading of an unchanged field is inlined, which keeps that loop tight.

use avro_ipc_schema::Step;
use avro_ipc_schema::plan::{Action, FieldDefault, FieldStep, StepId};

use super::{Codec, Result};
use crate::codec::{Decoder, wrong_plan};

/// The plan for one record, while it is being read.
pub struct Fields<'p> {
    /// The writer's fields, in order.
    pub written: &'p [FieldStep],
    step: Step<'p>,
    remaining_at_start: usize,
}

impl<'p> Fields<'p> {
    /// Enters a record of `N` fields.
    #[inline(always)]
    pub fn start<const N: usize>(input: &mut Decoder<'_>, step: Step<'p>) -> Result<Self> {
        let step = input.follow(step)?;
        let written: &[FieldStep] = match step.action() {
            Action::Record { fields, .. } => fields,
            // Calling `decode` here would force every record through memory on its way out.
            Action::Same => const { &in_order::<N>() },
            _ => return Err(wrong_plan()),
        };
        input.enter()?;
        Ok(Self { written, step, remaining_at_start: input.remaining() })
    }

    /// Passes over a written field that has no slot.
    #[inline(always)]
    pub fn skip(&self, input: &mut Decoder<'_>, field: &FieldStep) -> Result {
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
        if id.is_same() { C::read(input, None) } else { read_changed::<C>(input, self.step, id) }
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

const fn in_order<const N: usize>() -> [FieldStep; N] {
    let mut fields = [FieldStep::Read { slot: 0, step: StepId::SAME }; N];
    let mut slot = 0;
    while slot < N {
        fields[slot] = FieldStep::Read { slot: slot as u32, step: StepId::SAME };
        slot += 1;
    }
    fields
}

#[inline(never)]
fn skip(input: &mut Decoder<'_>, record: Step<'_>, field: &FieldStep) -> Result {
    match *field {
        FieldStep::Skip(skip) => input.skip(record, skip),
        FieldStep::Read { .. } => Err(wrong_plan()),
    }
}

#[inline(never)]
fn read_changed<C: Codec + ?Sized>(
    input: &mut Decoder<'_>,
    record: Step<'_>,
    id: StepId,
) -> Result<C::Value> {
    C::read(input, Some(record.step(id)))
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
