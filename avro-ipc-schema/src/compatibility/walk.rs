//! Finds the failing steps of a plan, breadth first, with the path to each.

use crate::Schema;
use crate::error::{QUOTE_LIMIT, clip};
use crate::plan::{Action, Draft, FieldStep, Mismatch, StepId};

/// A path and a cause.
pub(super) type Found = (String, String);

/// Longer paths lose their start, so that a long chain of types gives a report of linear size.
const MAX_SEGMENTS: usize = 32;
const CONTENTS: &str = "[]";

/// A step, reached from the visit at `parent`.
struct Visit<'a> {
    step: StepId,
    parent: usize,
    segment: &'a str,
}

pub(super) fn breaks(writer: &Schema, reader: &Schema, prefix: &str) -> Vec<Found> {
    let draft = Draft::new(writer.root(), reader.root());
    let mut is_listed = vec![false; draft.steps.len()];
    let mut visits = vec![Visit { step: draft.root, parent: 0, segment: "" }];
    let mut found = Vec::new();
    let mut current = 0;
    while let Some(&Visit { step: id, .. }) = visits.get(current) {
        let step = &draft.steps[id.index()];
        let mut failures: Vec<&Mismatch> = Vec::new();
        let mut follow = |step, segment| visits.push(Visit { step, parent: current, segment });
        match &step.action {
            Action::Record { .. } | Action::Enum(_)
                if std::mem::replace(&mut is_listed[id.index()], true) => {}
            Action::Record { fields, .. } => {
                failures.extend(&step.unfilled);
                for field in fields {
                    if let FieldStep::Read { slot, step: inner } = *field {
                        let field = step.reader.as_record().and_then(|r| r.field(slot as usize));
                        follow(inner, field.map_or("", |field| field.name()));
                    }
                }
            }
            Action::Enum(symbols) => failures.extend(symbols.iter().flat_map(|s| s.as_ref().err())),
            Action::Array { items: inner, .. } | Action::Map(inner) => follow(*inner, CONTENTS),
            Action::WriterUnion(branches) => branches.iter().for_each(|inner| follow(*inner, "")),
            Action::ReaderBranch { step: inner, .. } => follow(*inner, ""),
            Action::Fail(mismatch) => failures.push(mismatch),
            Action::Same | Action::FromInt | Action::FromLong | Action::FromFloat => {}
        }
        for mismatch in failures {
            found.push((path(prefix, &visits, current, mismatch.field()), mismatch.to_string()));
        }
        current += 1;
    }
    found
}

fn path(prefix: &str, visits: &[Visit<'_>], mut at: usize, last: Option<&str>) -> String {
    let mut segments = Vec::from_iter(last);
    while at > 0 && segments.len() < MAX_SEGMENTS {
        segments.extend(Some(visits[at].segment).filter(|segment| !segment.is_empty()));
        at = visits[at].parent;
    }
    let mut path = format!("{prefix}{}", if at > 0 { "..." } else { "" });
    for segment in segments.into_iter().rev() {
        if segment != CONTENTS && !path.is_empty() && !path.ends_with('.') {
            path.push('.');
        }
        path += &clip(segment, QUOTE_LIMIT);
    }
    path
}
