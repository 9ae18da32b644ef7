//! Reading a record whose writer had other fields than the reader.

use std::slice;

use avro_ipc_schema::Step;
use avro_ipc_schema::plan::{Action, FieldDefault, FieldStep, StepId};

use super::Result;
use crate::codec::{Decoder, wrong_plan};

/// Yields each field of the reader's record once: those that were written, in order, and then the defaults.
pub struct Fields<'p> {
    step: Step<'p>,
    written: slice::Iter<'p, FieldStep>,
    defaults: slice::Iter<'p, FieldDefault>,
    remaining_at_start: usize,
}

/// Where the value of one field comes from.
#[derive(Clone, Copy)]
pub enum Field<'p> {
    /// From the input, by this step.
    Written(StepId),
    /// From its encoded default.
    Default(&'p FieldDefault),
}

impl<'p> Fields<'p> {
    /// Enters the record, unless it can be decoded straight.
    #[inline]
    pub fn start(input: &mut Decoder<'_>, step: Option<Step<'p>>) -> Result<Option<Self>> {
        let Some(step) = step else { return Ok(None) };
        let step = input.follow(step)?;
        match step.action() {
            Action::Record { fields, defaults } => {
                input.enter()?;
                let remaining_at_start = input.remaining();
                Ok(Some(Self {
                    step,
                    written: fields.iter(),
                    defaults: defaults.iter(),
                    remaining_at_start,
                }))
            }
            Action::Same => Ok(None),
            _ => Err(wrong_plan()),
        }
    }

    /// The position and source of the next field. At the end it leaves the record.
    #[inline(always)]
    pub fn next(&mut self, input: &mut Decoder<'_>) -> Result<Option<(usize, Field<'p>)>> {
        for field in &mut self.written {
            match *field {
                FieldStep::Read { slot, step } => {
                    return Ok(Some((slot as usize, Field::Written(step))));
                }
                FieldStep::Skip(skip) => input.skip(self.step, skip)?,
            }
        }
        if let Some(default) = self.defaults.next() {
            return Ok(Some((default.slot as usize, Field::Default(default))));
        }
        if input.remaining() == self.remaining_at_start {
            input.count_empty_values(1)?;
        }
        input.leave();
        Ok(None)
    }

    /// The step of a [`Field::Written`].
    #[inline]
    pub(super) fn step(&self, id: StepId) -> Step<'p> {
        self.step.step(id)
    }
}
