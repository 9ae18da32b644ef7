//! Reading a record whose writer had other fields than the reader.
//!
//! Generated code takes the plan's [`Fields::turns`] in order, each of which fills at most one of its slots. Only the
//! reading of an unchanged field is inlined, which keeps that loop tight.

use avro_ipc_schema::Step;
use avro_ipc_schema::plan::{Action, FieldStep, StepId};

use super::{Codec, Result};
use crate::codec::{Decoder, wrong_plan};

/// The plan for one record, while it is being read.
pub struct Fields<'p> {
    /// See [`Action::Record`].
    pub turns: &'p [u8],
    step: Step<'p>,
}

impl<'p> Fields<'p> {
    /// Enters a record of `N` fields. The turns fill every one of them.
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

    /// The value in a slot, once all turns are taken.
    #[inline(always)]
    pub fn take<T>(slot: &mut Option<T>) -> Result<T> {
        slot.take().ok_or_else(wrong_plan)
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
        slots[position] =
            FieldStep::Read { slot: position as u32, step: StepId::SAME }.unchanged_slot();
        position += 1;
    }
    slots
}

#[inline(never)]
fn slot(input: &mut Decoder<'_>, record: Step<'_>, turn: usize) -> Result<Option<u32>> {
    let Action::Record { fields, defaults, .. } = record.action() else {
        return Ok(Some(turn as u32));
    };
    match fields.get(turn) {
        Some(FieldStep::Read { slot, .. }) => Ok(Some(*slot)),
        Some(FieldStep::Skip(skip)) => input.skip(record, *skip).map(|()| None),
        None => match defaults.get(turn - fields.len()) {
            Some(default) => Ok(Some(default.slot)),
            None => input.count_empty_values(1).map(|()| None),
        },
    }
}

#[inline(never)]
fn read_field<C: Codec + ?Sized>(
    input: &mut Decoder<'_>,
    record: Step<'_>,
    turn: usize,
) -> Result<C::Value> {
    let Action::Record { fields, defaults, .. } = record.action() else {
        return C::read(input, None);
    };
    match fields.get(turn) {
        Some(FieldStep::Read { step, .. }) => {
            C::read(input, (!step.is_same()).then(|| record.step(*step)))
        }
        Some(FieldStep::Skip(_)) => Err(wrong_plan()),
        None => {
            input.default_value(&defaults[turn - fields.len()].bytes, |input| C::read(input, None))
        }
    }
}
