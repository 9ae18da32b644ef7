//! The steps of a plan, which a decoder follows.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use crate::error::{QUOTE_LIMIT, clip};
use crate::heap;

/// The tables that steps index.
#[derive(Debug)]
pub(crate) struct Tables {
    pub(crate) actions: Vec<Action>,
    pub(crate) skips: Vec<Skip>,
}

impl Tables {
    pub(crate) fn heap_size(&self) -> usize {
        // Several steps can share one default or one mismatch.
        let mut seen = HashSet::new();
        let mut once = |address: usize, size: usize| if seen.insert(address) { size } else { 0 };
        let mut size = heap::slice::<Action>(self.actions.capacity())
            + heap::slice::<Skip>(self.skips.capacity());
        for action in &self.actions {
            match action {
                Action::Record { fields, turns, defaults, .. } => {
                    size += boxed(fields) + boxed(turns) + boxed(defaults);
                    for FieldDefault { bytes, .. } in defaults {
                        size += once(bytes.as_ptr().addr(), heap::arc(bytes.len()));
                    }
                }
                Action::Enum(symbols) => {
                    let failures = symbols.iter().filter_map(|symbol| symbol.as_ref().err());
                    size += boxed(symbols) + failures.map(Mismatch::heap_size).sum::<usize>();
                }
                Action::WriterUnion(branches) => size += boxed(branches),
                Action::Fail(mismatch) => {
                    size += once(Arc::as_ptr(&mismatch.0).addr(), mismatch.heap_size());
                }
                _ => {}
            }
        }
        for skip in &self.skips {
            if let Skip::Union(parts) | Skip::Sequence(parts) = skip {
                size += boxed(parts);
            }
        }
        size
    }
}

fn boxed<T>(items: &[T]) -> usize {
    heap::slice::<T>(items.len())
}

/// How to read one value of the writer's type as the reader's. It is two pointers wide.
#[derive(Clone, Copy)]
pub struct Step<'p> {
    pub(crate) tables: &'p Tables,
    pub(crate) action: &'p Action,
}

impl<'p> Step<'p> {
    /// What to do.
    #[doc(hidden)]
    #[inline]
    pub fn action(self) -> &'p Action {
        self.action
    }

    /// Another step of the same plan.
    #[doc(hidden)]
    #[inline]
    pub fn step(self, id: StepId) -> Step<'p> {
        Step { tables: self.tables, action: &self.tables.actions[id.0 as usize] }
    }

    /// A skip of the same plan.
    #[doc(hidden)]
    #[inline]
    pub fn skip(self, id: SkipId) -> &'p Skip {
        &self.tables.skips[id.0 as usize]
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.action, f)
    }
}

/// Names a step; [`Step::step`] finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StepId(pub(crate) u32);

impl StepId {
    /// The one step whose action is [`Action::Same`].
    pub const SAME: StepId = StepId(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether the action is [`Action::Same`], without looking it up.
    #[inline]
    pub fn is_same(self) -> bool {
        self == Self::SAME
    }
}

/// Names a skip; [`Step::skip`] finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SkipId(pub(crate) u32);

/// What a step does.
///
/// A reader of any type can meet `Same`, `WriterUnion` and `Fail`. The others occur only for the
/// reader's type that they name.
#[derive(Debug)]
#[repr(u8)]
pub enum Action {
    /// Decode straight as the reader's type. This covers the promotions that keep the bytes:
    /// `int` to `long`, and between `string` and `bytes`.
    Same,
    /// The reader is a `float` or `double`: read an `int` and convert it.
    FromInt,
    /// The reader is a `float` or `double`: read a `long` and convert it.
    FromLong,
    /// The reader is a `double`: read a `float` and convert it.
    FromFloat,
    /// The reader is a record. Each of its fields is either read or has one of the `defaults`.
    Record {
        /// The writer's fields, in order, and then any steps that read no input.
        fields: Box<[FieldStep]>,
        /// The reader's fields that the writer lacks, in order.
        defaults: Box<[FieldDefault]>,
        /// The number of the reader's fields.
        width: u32,
        /// [`FieldStep::unchanged_slot`] of each of `fields`, so that one comparison sends most on their way.
        turns: Box<[u8]>,
    },
    /// The reader is an enum: read an index, and look it up here.
    Enum(Box<[Result<u32, Mismatch>]>),
    /// The reader is an array.
    Array {
        /// How to read each item.
        items: StepId,
        /// Whether the writer's items take no bytes, so that the input does not bound their count.
        zero_width: bool,
    },
    /// The reader is a map, whose values this step reads.
    Map(StepId),
    /// The writer is a union: read an index, and go on with that step and the same reader's type.
    /// That step is never another `WriterUnion`.
    WriterUnion(Box<[StepId]>),
    /// The reader is a union. No index is read.
    ReaderBranch {
        /// The branch that takes the value.
        index: u32,
        /// How to read the value as that branch's type.
        step: StepId,
    },
    /// The value cannot be read.
    Fail(Mismatch),
}

/// One turn of reading a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldStep {
    /// The writer's next field fills one of the reader's.
    Read {
        /// The position of the reader's field.
        slot: u32,
        /// How to read it.
        step: StepId,
    },
    /// The reader lacks the writer's next field. Dropped fields of zero width are not listed.
    Skip(SkipId),
    /// The reader's field at this position takes its default. Defaults that are encoded as zeros
    /// are not listed: they are the commonest, and a decoder can start a field out so.
    Default(u32),
    /// The writer's record takes no bytes, which a decoder has to count.
    Unpaid,
}

impl FieldStep {
    /// The slot, if the field is decoded straight into one of the first 255. Otherwise `u8::MAX`.
    pub const fn unchanged_slot(self) -> u8 {
        match self {
            Self::Read { slot: slot @ ..255, step: StepId::SAME } => slot as u8,
            _ => u8::MAX,
        }
    }
}

/// The value of a field that the writer lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldDefault {
    /// The position of the reader's field.
    pub slot: u32,
    /// The default, to be decoded straight as that field's type.
    pub bytes: Arc<[u8]>,
}

/// How to pass over a value of the writer's.
///
/// Every skip but `Fixed(0)` consumes input, and a `Sequence` holds no `Fixed(0)`. Skips can be
/// recursive, so a decoder counts the depth of those that hold others.
#[derive(Debug, PartialEq, Eq)]
pub enum Skip {
    /// This many bytes.
    Fixed(usize),
    /// An `int`, a `long` or an enum.
    Varint,
    /// A length and that many bytes.
    Sized,
    /// Blocks of these items. If they are `Fixed`, multiply rather than loop.
    Array(SkipId),
    /// Blocks of a `Sized` key and this value.
    Map(SkipId),
    /// An index, and then that branch.
    Union(Box<[SkipId]>),
    /// Each of these in turn.
    Sequence(Box<[SkipId]>),
}

/// Why a writer's value cannot be read. The text is short, escaped, and holds no path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch(Arc<Cause>);

#[derive(Debug, PartialEq, Eq)]
struct Cause {
    text: String,
    field: Option<String>,
    is_limit: bool,
}

impl Mismatch {
    pub(crate) fn new(text: String) -> Self {
        Self(Arc::new(Cause { text, field: None, is_limit: false }))
    }

    pub(crate) fn limit(text: String) -> Self {
        Self(Arc::new(Cause { text, field: None, is_limit: true }))
    }

    pub(crate) fn of_field(field: &str, text: String, is_limit: bool) -> Self {
        Self(Arc::new(Cause { text, field: Some(clip(field, QUOTE_LIMIT)), is_limit }))
    }

    fn heap_size(&self) -> usize {
        let field = self.0.field.as_ref().map_or(0, String::capacity);
        heap::arc(size_of::<Cause>()) + heap::block(self.0.text.capacity()) + heap::block(field)
    }

    /// The reader's field that cannot be filled, when that is why a whole record fails.
    /// It belongs at the end of the path.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    /// Whether planning gave up at one of its limits, rather than found a difference.
    pub fn is_limit(&self) -> bool {
        self.0.is_limit
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl std::error::Error for Mismatch {}
