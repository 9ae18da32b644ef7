//! Pairs the writer's types with the reader's, from a queue, so that no schema can exhaust the stack.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::branches::{Branches, promotions};
use super::budget::{Budget, Side};
use super::skips::Skips;
use super::{Action, DefaultEncoder, Mismatch, Skip, StepId};
use crate::error::quote;
use crate::model::NameKey;
use crate::{Enum, Kind, Logical, Name, Type, TypeId, Union};

/// One pair of types and how to resolve it.
pub(crate) struct DraftStep<'a> {
    pub(crate) reader: Type<'a>,
    pub(crate) action: Action,
    /// The fields of a record that cannot be filled. The action still covers the others, so that
    /// a report can list every break.
    pub(crate) unfilled: Vec<Mismatch>,
    /// If the bytes are laid out alike at this level: the steps that must also be so for the pair
    /// to be the same.
    pub(crate) same_if: Option<Vec<StepId>>,
}

/// A plan before its unchanged subtrees have been collapsed.
pub(crate) struct Draft<'a> {
    pub(crate) steps: Vec<DraftStep<'a>>,
    pub(crate) root: StepId,
    pub(super) skips: Vec<Skip>,
    pub(super) unmatched_branches: Vec<usize>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(writer: Type<'a>, reader: Type<'a>) -> Self {
        let mut planner = Planner::default();
        planner.push(reader, Action::Same);
        let mut root = planner.step_for(writer, reader);
        while let Some((id, writer, reader)) = planner.queue.pop_front() {
            planner.plan(id, writer, reader);
            if planner.budget.is_spent() {
                let cause = "resolving these two schemas takes more work than the planning limit \
                             allows: too many of the writer's types meet too many of the reader's";
                planner = Planner::default();
                planner.push(reader, Action::Same);
                root = planner.push(reader, Action::Fail(Mismatch::limit(cause.to_owned())));
            }
        }
        Draft {
            steps: planner.steps,
            root,
            skips: planner.skips.table,
            unmatched_branches: planner.unmatched_branches,
        }
    }
}

pub(super) type EncodedDefault = Result<Arc<[u8]>, Mismatch>;

#[derive(Default)]
pub(super) struct Planner<'a> {
    pub(super) steps: Vec<DraftStep<'a>>,
    pub(super) skips: Skips,
    pub(super) default_encoder: DefaultEncoder,
    /// The encoded defaults, by the reader's record and field.
    pub(super) defaults: HashMap<(TypeId, usize), EncodedDefault>,
    pairs: HashMap<(TypeId, TypeId), StepId>,
    queue: VecDeque<(StepId, Type<'a>, Type<'a>)>,
    branches: Branches<'a>,
    budget: Budget,
    unmatched_branches: Vec<usize>,
}

/// The step of the outermost pair, which follows [`StepId::SAME`].
const ROOT: StepId = StepId(1);

impl<'a> Planner<'a> {
    fn push(&mut self, reader: Type<'a>, action: Action) -> StepId {
        self.steps.push(DraftStep { reader, action, unfilled: Vec::new(), same_if: None });
        StepId(self.steps.len() as u32 - 1)
    }

    /// The step for a pair. If the pair is new, its action is worked out later.
    pub(super) fn step_for(&mut self, writer: Type<'a>, reader: Type<'a>) -> StepId {
        let is_same_primitive = writer.id() == reader.id() && writer.id() <= TypeId::STRING;
        if is_same_primitive || writer.is(reader) {
            return StepId::SAME;
        }
        let pair = (writer.id(), reader.id());
        self.pairs.get(&pair).copied().unwrap_or_else(|| {
            let id = self.push(reader, Action::Same);
            self.pairs.insert(pair, id);
            self.queue.push_back((id, writer, reader));
            id
        })
    }

    fn plan(&mut self, id: StepId, writer: Type<'a>, reader: Type<'a>) {
        self.budget.charge(Side::Writer, writer);
        if reader.as_union().is_none() {
            self.budget.charge(Side::Reader, reader);
        }
        let (action, same_if) = match (writer.kind(), reader.kind()) {
            (Kind::Union(branches), _) => self.writer_union(id, branches, reader),
            (_, Kind::Union(_)) => (self.branch(writer, reader).unwrap_or_else(Action::Fail), None),
            (Kind::Record(_), Kind::Record(_)) => self.record(id, writer, reader),
            (Kind::Array(written), Kind::Array(read)) => {
                let items = self.step_for(written, read);
                (Action::Array { items, zero_width: written.is_zero_width() }, Some(vec![items]))
            }
            (Kind::Map(written), Kind::Map(read)) => {
                let values = self.step_for(written, read);
                (Action::Map(values), Some(vec![values]))
            }
            _ => match leaf(writer, reader) {
                Action::Same => (Action::Same, Some(Vec::new())),
                action => (action, None),
            },
        };
        let step = &mut self.steps[id.index()];
        (step.action, step.same_if) = (action, same_if);
    }

    fn writer_union(
        &mut self,
        id: StepId,
        writer: Union<'a>,
        reader: Type<'a>,
    ) -> (Action, Option<Vec<StepId>>) {
        let width = writer.branches().len();
        let mut steps = Vec::with_capacity(width);
        let mut in_place = Vec::new();
        let names: HashSet<_> = writer.branches().filter_map(Type::name).map(Name::key).collect();
        for (position, branch) in writer.branches().enumerate() {
            let chosen = if self.takes_a_siblings_place(branch, reader, &names) {
                Err(cannot_read(branch, reader, ": the writer has two types of that short name"))
            } else {
                self.branch(branch, reader)
            };
            steps.push(match chosen {
                Ok(Action::ReaderBranch { step, .. }) if reader.as_union().is_none() => step,
                Ok(action) => {
                    if let Action::ReaderBranch { index, step } = action {
                        in_place.extend((index as usize == position).then_some(step));
                    }
                    self.push(reader, action)
                }
                Err(mismatch) => {
                    self.unmatched_branches.extend((id == ROOT).then_some(position));
                    self.push(reader, Action::Fail(mismatch))
                }
            });
        }
        let is_as_wide = reader.as_union().is_some_and(|union| union.branches().len() == width);
        let is_alike = is_as_wide && in_place.len() == width;
        (Action::WriterUnion(steps.into()), is_alike.then_some(in_place))
    }

    /// Whether `writer` matches, only by its short name, a type that its own union also has. The
    /// writer tells those two apart, so one cannot be the other's new name.
    fn takes_a_siblings_place(
        &mut self,
        writer: Type<'a>,
        reader: Type<'a>,
        siblings: &HashSet<NameKey<'_>>,
    ) -> bool {
        let Some(name) = writer.name() else { return false };
        self.branches.choose(writer, reader, &mut self.budget).is_some_and(|(_, chosen)| {
            chosen.name().is_some_and(|other| other != name && siblings.contains(&other.key()))
                && !chosen.aliases().contains(name)
        })
    }

    fn branch(&mut self, writer: Type<'a>, reader: Type<'a>) -> Result<Action, Mismatch> {
        match self.branches.choose(writer, reader, &mut self.budget) {
            Some((index, branch)) => {
                Ok(Action::ReaderBranch { index, step: self.step_for(writer, branch) })
            }
            None if reader.as_union().is_some() => Err(Mismatch::new(format!(
                "the writer's {} matches no branch of the reader's union",
                describe(writer)
            ))),
            None => Err(cannot_read(writer, reader, "")),
        }
    }
}

/// Resolves two types that hold no others.
fn leaf(writer: Type<'_>, reader: Type<'_>) -> Action {
    let fail = |reason| Action::Fail(cannot_read(writer, reader, reason));
    let is_promoted = promotions(writer).contains(&reader.keyword());
    if writer.keyword() != reader.keyword() && !is_promoted {
        return fail("");
    }
    if let (Some(written), Some(read)) = (writer.name(), reader.name())
        && written.short() != read.short()
        && !reader.aliases().contains(written)
    {
        return fail(": the names differ, and the reader has no alias for the writer's");
    }
    if let (Some(written), Some(read)) = (writer.logical(), reader.logical())
        && !mean_the_same(written, read)
    {
        return fail(": the value would change its meaning");
    }
    match (writer.kind(), reader.kind()) {
        // Java's reflection sends a BigDecimal as text, whose bytes could pass for another number.
        (Kind::String, _) | (_, Kind::String) if is_decimal(writer) || is_decimal(reader) => {
            fail(": the value would change its meaning")
        }
        (Kind::Enum(written), Kind::Enum(read)) => symbols(written, read, reader),
        (Kind::Fixed(written), Kind::Fixed(read)) if written != read => fail(": the sizes differ"),
        (Kind::Int, Kind::Float | Kind::Double) => Action::FromInt,
        (Kind::Long, Kind::Float | Kind::Double) => Action::FromLong,
        (Kind::Float, Kind::Double) => Action::FromFloat,
        _ => Action::Same,
    }
}

fn is_decimal(ty: Type<'_>) -> bool {
    matches!(ty.logical(), Some(Logical::Decimal { .. } | Logical::BigDecimal))
}

fn mean_the_same(written: Logical, read: Logical) -> bool {
    match (written, read) {
        (Logical::Decimal { scale, .. }, Logical::Decimal { scale: other, .. }) => scale == other,
        _ => written == read,
    }
}

fn symbols(written: Enum<'_>, read: Enum<'_>, reader: Type<'_>) -> Action {
    if written.symbols().eq(read.symbols()) {
        return Action::Same;
    }
    let reader = describe(reader);
    let resolve = |symbol| match read.position(symbol).or(read.default()) {
        Some(position) => Ok(position as u32),
        None => Err(Mismatch::new(format!(
            "the writer's symbol {} is not in the reader's {reader}, which has no default",
            quote(symbol)
        ))),
    };
    Action::Enum(written.symbols().map(resolve).collect())
}

fn cannot_read(writer: Type<'_>, reader: Type<'_>, reason: &str) -> Mismatch {
    let (writer, reader) = (describe(writer), describe(reader));
    Mismatch::new(format!("the writer's {writer} cannot be read as {reader}{reason}"))
}

/// A few words for a type, such as ``enum `Colour` `` or `long (timestamp-millis)`.
pub(super) fn describe(ty: Type<'_>) -> String {
    let mut text = ty.keyword().to_owned();
    if let Some(name) = ty.name() {
        text = format!("{text} {}", quote(name.full()));
    }
    if let Kind::Fixed(size) = ty.kind() {
        text = format!("{text} of {size} bytes");
    }
    match ty.logical() {
        Some(Logical::Decimal { scale, .. }) => format!("{text} (decimal of scale {scale})"),
        Some(logical) => format!("{text} ({})", logical.name()),
        None => text,
    }
}
