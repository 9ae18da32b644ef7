//! Following a plan: the steps that do not depend on what the value is read into.

use avro_ipc_schema::plan::{Action, Mismatch, Skip, SkipId};
use avro_ipc_schema::{Plan, Step};

use super::{DataError, DataErrorKind, Decoder};

impl Decoder<'_> {
    /// Returns the step for the value itself: reads the index if the writer has a union, and fails if the plan says
    /// so. The result is never [`Action::WriterUnion`] or [`Action::Fail`].
    #[inline]
    pub(crate) fn follow<'p>(&mut self, step: Step<'p>) -> Result<Step<'p>, DataError> {
        match step.action() {
            Action::WriterUnion(_) | Action::Fail(_) => self.follow_further(step),
            _ => Ok(step),
        }
    }

    fn follow_further<'p>(&mut self, mut step: Step<'p>) -> Result<Step<'p>, DataError> {
        if let Action::WriterUnion(branches) = step.action() {
            step = step.step(branches[self.branch(branches.len())?]);
        }
        match step.action() {
            Action::Fail(mismatch) => Err(mismatch.into()),
            _ => Ok(step),
        }
    }

    /// Reads the position of a symbol in the reader's enum, which has `count` of them.
    #[inline]
    pub fn resolve_symbol(&mut self, step: Step<'_>, count: usize) -> Result<usize, DataError> {
        match self.follow(step)?.action() {
            Action::Same => self.symbol(count),
            Action::Enum(symbols) => Ok(*symbols[self.symbol(symbols.len())?].as_ref()? as usize),
            _ => Err(wrong_plan()),
        }
    }

    /// Finds which of the `count` branches of the reader's union takes the value, and the step to read it by, if it
    /// needs one.
    #[inline]
    pub fn resolve_branch<'p>(
        &mut self,
        step: Step<'p>,
        count: usize,
    ) -> Result<(usize, Option<Step<'p>>), DataError> {
        match *self.follow(step)?.action() {
            Action::Same => Ok((self.branch(count)?, None)),
            Action::ReaderBranch { index, step: id } => {
                Ok((index as usize, (!id.is_same()).then(|| step.step(id))))
            }
            _ => Err(wrong_plan()),
        }
    }

    /// Like [`resolve_branch`](Self::resolve_branch), or like [`branch`](Self::branch) if there is no step.
    #[inline]
    pub fn branch_by<'p>(
        &mut self,
        step: Option<Step<'p>>,
        count: usize,
    ) -> Result<(usize, Option<Step<'p>>), DataError> {
        match step {
            None => Ok((self.branch(count)?, None)),
            Some(step) => self.resolve_branch(step, count),
        }
    }

    /// Passes over a value that the reader has no use for. `step` is any step of the plan that `id` belongs to.
    #[inline]
    pub(crate) fn skip(&mut self, step: Step<'_>, id: SkipId) -> Result<(), DataError> {
        match step.skip(id) {
            Skip::Fixed(len) => self.fixed(*len).map(drop),
            Skip::Varint => self.long().map(drop),
            Skip::Sized => self.byte_slice().map(drop),
            nested => self.skip_nested(step, nested),
        }
    }

    fn skip_nested<'p>(&mut self, step: Step<'p>, mut skip: &'p Skip) -> Result<(), DataError> {
        while let Skip::Union(branches) = skip {
            let branch = branches[self.branch(branches.len())?];
            skip = step.skip(branch);
            if matches!(skip, Skip::Fixed(_) | Skip::Varint | Skip::Sized) {
                return self.skip(step, branch);
            }
        }
        self.enter()?;
        match *skip {
            Skip::Sequence(ref parts) => {
                parts.iter().try_for_each(|&part| self.skip(step, part))?
            }
            Skip::Array(items) => self.skip_blocks(|input, count| match step.skip(items) {
                Skip::Fixed(len) => input.fixed(len.saturating_mul(count)).map(drop),
                _ => (0..count).try_for_each(|_| input.skip(step, items)),
            })?,
            Skip::Map(values) => self.skip_blocks(|input, count| {
                (0..count)
                    .try_for_each(|_| input.byte_slice().and_then(|_key| input.skip(step, values)))
            })?,
            Skip::Fixed(_) | Skip::Varint | Skip::Sized | Skip::Union(_) => {
                return Err(wrong_plan());
            }
        }
        self.leave();
        Ok(())
    }

    fn skip_blocks(
        &mut self,
        mut skip_items: impl FnMut(&mut Self, usize) -> Result<(), DataError>,
    ) -> Result<(), DataError> {
        loop {
            match self.block()? {
                (0, _) => return Ok(()),
                (_, Some(size)) => self.fixed(size).map(drop)?,
                (count, None) => skip_items(self, count)?,
            }
        }
    }
}

/// The error for a step that does not suit the type being read, because the plan was made for another reader.
#[cold]
pub fn wrong_plan() -> DataError {
    DataError::invalid("the plan was made for another type than the one being read")
}

impl From<&Mismatch> for DataError {
    #[cold]
    fn from(mismatch: &Mismatch) -> Self {
        let kind =
            if mismatch.is_limit() { DataErrorKind::Limit } else { DataErrorKind::Incompatible };
        mismatch.field().into_iter().fold(DataError::new(kind, mismatch), DataError::in_field)
    }
}

/// The step for the outermost value, unless it can be decoded straight.
#[inline]
pub fn first_step(plan: Option<&Plan>) -> Option<Step<'_>> {
    plan.filter(|plan| !plan.is_same()).map(Plan::root)
}
