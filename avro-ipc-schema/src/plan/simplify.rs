//! Turns a draft into tables, with every unchanged subtree collapsed into [`StepId::SAME`].

use super::steps::Tables;
use super::{Action, Draft, FieldStep, StepId};

/// The tables, and the root step within them.
pub(super) fn tables(draft: Draft<'_>) -> (Tables, StepId) {
    let differs = differing_steps(&draft);
    let mut count = 0;
    let number = |&differs: &bool| {
        count += u32::from(differs);
        if differs { StepId(count) } else { StepId::SAME }
    };
    let ids: Vec<StepId> = differs.iter().map(number).collect();

    let mut actions = vec![Action::Same];
    for (step, _) in draft.steps.into_iter().zip(differs).filter(|(_, differs)| *differs) {
        let mut action = step.unfilled.into_iter().next().map_or(step.action, Action::Fail);
        renumber(&mut action, |id| *id = ids[id.index()]);
        actions.push(action);
    }
    (Tables { actions, skips: draft.skips }, ids[draft.root.index()])
}

/// Assumes that pairs are the same and spreads each difference to the pairs that hold it. What is
/// never reached is the same, recursive types included.
fn differing_steps(draft: &Draft<'_>) -> Vec<bool> {
    let mut holders = vec![Vec::new(); draft.steps.len()];
    let mut pending = Vec::new();
    for (index, step) in draft.steps.iter().enumerate().skip(1) {
        match &step.same_if {
            Some(parts) => parts.iter().for_each(|part| holders[part.index()].push(index)),
            None => pending.push(index),
        }
    }
    let mut differs = vec![false; draft.steps.len()];
    while let Some(index) = pending.pop() {
        differs[index] = true;
        pending.append(&mut holders[index]);
    }
    differs
}

fn renumber(action: &mut Action, update: impl Fn(&mut StepId)) {
    match action {
        Action::Array { items: step, .. }
        | Action::Map(step)
        | Action::ReaderBranch { step, .. } => {
            update(step);
        }
        Action::WriterUnion(branches) => branches.iter_mut().for_each(update),
        Action::Record { fields, turns, .. } => {
            for field in &mut *fields {
                if let FieldStep::Read { step, .. } = field {
                    update(step);
                }
            }
            *turns = fields.iter().map(|field| field.unchanged_slot()).collect();
        }
        _ => {}
    }
}
