//! Matches the fields of two records.

use std::sync::Arc;

use super::planner::{EncodedDefault, Planner};
use super::{Action, FieldDefault, FieldStep, Mismatch, StepId};
use crate::error::{clip, quote};
use crate::{Field, Record, Type};

/// An error lists the writer's fields until the list has this many bytes.
const LIST_LIMIT: usize = 200;
/// The most characters of each name in that list.
const LISTED_NAME_LIMIT: usize = 40;

impl<'a> Planner<'a> {
    /// The action for two records, and the steps on which their being the same depends.
    pub(super) fn record(
        &mut self,
        id: StepId,
        writer: Type<'a>,
        reader: Type<'a>,
    ) -> (Action, Option<Vec<StepId>>) {
        let records = writer.as_record().zip(reader.as_record());
        let (written, read) = records.expect("the caller matched two records");
        let mut is_filled = vec![false; read.fields().len()];
        let mut fields = Vec::with_capacity(written.fields().len());
        let mut in_place = Vec::new();
        for (position, (field, slot)) in written.fields().zip(slots(written, read)).enumerate() {
            if let Some((slot, target)) = slot {
                let step = self.step_for(field.ty(), target.ty());
                is_filled[slot] = true;
                in_place.extend((slot == position).then_some(step));
                fields.push(FieldStep::Read { slot: slot as u32, step });
            } else if !field.ty().is_zero_width() {
                fields.push(FieldStep::Skip(self.skips.of(field.ty())));
            }
        }

        let mut defaults = Vec::new();
        for (slot, field) in read.fields().enumerate().filter(|(slot, _)| !is_filled[*slot]) {
            match self.default_of(reader, slot, field) {
                Ok(bytes) => defaults.push(FieldDefault { slot: slot as u32, bytes }),
                Err(mut mismatch) => {
                    let unfilled = &mut self.steps[id.index()].unfilled;
                    // Only the first is the record's error. The others share their text among writers.
                    if unfilled.is_empty() && field.default().is_none() {
                        let cause = format!("{mismatch}; the writer has {}", list_fields(written));
                        mismatch = Mismatch::of_field(field.name(), cause, false);
                    }
                    unfilled.push(mismatch);
                }
            }
        }
        let is_alike = in_place.len() == fields.len() && in_place.len() == is_filled.len();
        let unusual = defaults.iter().filter(|default| default.bytes.iter().any(|&byte| byte != 0));
        fields.extend(unusual.map(|default| FieldStep::Default(default.slot)));
        fields.extend(writer.is_zero_width().then_some(FieldStep::Unpaid));
        // Which fields are unchanged is known only once the whole plan is simplified.
        let action = Action::Record {
            fields: fields.into(),
            defaults: defaults.into(),
            width: is_filled.len() as u32,
            turns: Box::default(),
        };
        (action, is_alike.then_some(in_place))
    }

    fn default_of(&mut self, record: Type<'a>, slot: usize, field: Field<'a>) -> EncodedDefault {
        let encode = || {
            if field.default().is_some() {
                return self.default_encoder.encode(field).map(Arc::from);
            }
            let name = quote(field.name());
            let cause = format!("the writer has no field {name}, and the reader has no default");
            Err(Mismatch::of_field(field.name(), cause, false))
        };
        self.defaults.entry((record.id(), slot)).or_insert_with(encode).clone()
    }
}

/// The names of a record's first fields, short and safe to print.
fn list_fields(record: Record<'_>) -> String {
    let mut list = String::new();
    for (listed, field) in record.fields().enumerate() {
        if list.len() >= LIST_LIMIT {
            return format!("{list} and {} more", record.fields().len() - listed);
        }
        let separator = if listed == 0 { "" } else { ", " };
        list += &format!("{separator}`{}`", clip(field.name(), LISTED_NAME_LIMIT));
    }
    if list.is_empty() { "no fields".to_owned() } else { list }
}

/// For each of the writer's fields, the reader's field that it fills, with its position.
///
/// Aliases rename the writer's fields, so they go first: the reader may have given an old name to
/// a new field. They apply only if the writer does not know the field by its present name.
fn slots<'a>(written: Record<'a>, read: Record<'a>) -> Vec<Option<(usize, Field<'a>)>> {
    let mut slots = vec![None; written.fields().len()];
    for (slot, field) in read.fields().enumerate() {
        if !field.aliases().is_empty() && written.position(field.name()).is_none() {
            let mut renamed = field.aliases().iter().filter_map(|alias| written.position(alias));
            if let Some(position) = renamed.find(|&position| slots[position].is_none()) {
                slots[position] = Some((slot, field));
            }
        }
    }
    for (slot, field) in read.fields().enumerate() {
        if let Some(position) = written.position(field.name()) {
            slots[position].get_or_insert((slot, field));
        }
    }
    slots
}
