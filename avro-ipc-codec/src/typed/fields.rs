//! Reading a record whose writer had other fields than the reader.
//!
//! Generated code starts each slot at [`Codec::ENCODED_AS_ZEROS`] and takes the plan's [`Fields::turns`] in order. A
//! slot that is still empty then takes its default. Only the reading of an unchanged field is inlined, which keeps
//! the loop tight.

use avro_ipc_schema::Step;
use avro_ipc_schema::plan::{Action, FieldStep, StepId};

use super::Result;
use super::codec::Codec;
use crate::binary::{Decoder, wrong_plan};

/// The plan for one record, while it is being read.
pub struct Fields<'p> {
    /// See [`Action::Record`].
    pub turns: &'p [u8],
    step: Step<'p>,
}

impl<'p> Fields<'p> {
    /// Enters a record of `N` fields. A plan for fewer would leave some at their zero.
    #[inline(always)]
    pub fn start<const N: usize>(input: &mut Decoder<'_>, step: Step<'p>) -> Result<Self> {
        let (step, turns) = match step.action() {
            Action::Record { width, turns, .. } if *width as usize == N => (step, &**turns),
            _ => follow::<N>(input, step)?,
        };
        input.enter()?;
        Ok(Self { turns, step })
    }

    /// The slot that `turn` fills. If there is none, the turn is taken here.
    #[inline(always)]
    pub fn slot(&self, input: &mut Decoder<'_>, turn: usize) -> Result<Option<u32>> {
        slot(input, self.step, turn)
    }

    #[inline(always)]
    pub(super) fn default<C: Codec + ?Sized>(
        &self,
        input: &mut Decoder<'_>,
        slot: u32,
    ) -> Result<C::Value> {
        read_default::<C>(input, self.step, slot)
    }

    #[inline(always)]
    pub(super) fn read<C: Codec + ?Sized>(
        &self,
        input: &mut Decoder<'_>,
        turn: usize,
    ) -> Result<C::Value> {
        read_field::<C>(input, self.step, turn)
    }
}

#[cold]
fn follow<'p, const N: usize>(
    input: &mut Decoder<'_>,
    step: Step<'p>,
) -> Result<(Step<'p>, &'p [u8])> {
    let step = input.follow(step)?;
    match step.action() {
        Action::Record { width, turns, .. } if *width as usize == N => Ok((step, turns)),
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

#[inline]
fn field_step(record: Step<'_>, turn: usize) -> FieldStep {
    match record.action() {
        Action::Record { fields, .. } => fields[turn],
        _ => in_place(turn),
    }
}

#[inline(never)]
fn slot(input: &mut Decoder<'_>, record: Step<'_>, turn: usize) -> Result<Option<u32>> {
    match field_step(record, turn) {
        FieldStep::Read { slot, .. } | FieldStep::Default(slot) => Ok(Some(slot)),
        FieldStep::Skip(skip) => input.skip(record, skip).map(|()| None),
        FieldStep::Unpaid => input.count_empty_values(1).map(|()| None),
    }
}

#[inline(never)]
fn read_field<C: Codec + ?Sized>(
    input: &mut Decoder<'_>,
    record: Step<'_>,
    turn: usize,
) -> Result<C::Value> {
    match field_step(record, turn) {
        FieldStep::Read { step, .. } => {
            C::read(input, (!step.is_same()).then(|| record.step(step)))
        }
        FieldStep::Default(slot) => read_default::<C>(input, record, slot),
        FieldStep::Skip(_) | FieldStep::Unpaid => Err(wrong_plan()),
    }
}

#[inline(never)]
fn read_default<C: Codec + ?Sized>(
    input: &mut Decoder<'_>,
    record: Step<'_>,
    slot: u32,
) -> Result<C::Value> {
    let Action::Record { defaults, .. } = record.action() else { return Err(wrong_plan()) };
    let found = defaults.binary_search_by_key(&slot, |default| default.slot);
    input.default_value(&defaults[found.map_err(|_| wrong_plan())?].bytes, |input| {
        C::read(input, None)
    })
}
