//! Schema resolution, compiled once for each pair of a writer's and a reader's schema.
//!
//! Only [`Plan`] and [`Step`] are a public interface. The rest is for the decoders of `avro-ipc`.

mod branches;
mod budget;
mod defaults;
mod planner;
mod records;
mod simplify;
mod skips;
mod steps;

use std::sync::Arc;

pub(crate) use defaults::DefaultEncoder;
pub(crate) use planner::Draft;
use steps::Tables;
pub use steps::{Action, FieldDefault, FieldStep, Mismatch, Skip, SkipId, Step, StepId};

use crate::{Schema, heap};

/// How to read data written with one schema as another. Cloning it costs one reference count.
#[derive(Clone, Debug)]
pub struct Plan(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    writer: Schema,
    reader: Schema,
    tables: Tables,
    root: StepId,
    unmatched_branches: Vec<usize>,
    size: usize,
}

impl Plan {
    /// Plans the resolution. What cannot be resolved becomes a step that fails if data reaches it.
    ///
    /// The work is bounded by the size of the two schemas. A pair that needs more gets a plan whose
    /// only step fails, and names that limit.
    pub fn new(writer: &Schema, reader: &Schema) -> Plan {
        let mut draft = Draft::new(writer.root(), reader.root());
        let unmatched_branches = std::mem::take(&mut draft.unmatched_branches);
        let (tables, root) = simplify::tables(draft);
        let size = heap::arc(size_of::<Parts>())
            + tables.heap_size()
            + heap::slice::<usize>(unmatched_branches.capacity());
        let (writer, reader) = (writer.clone(), reader.clone());
        Plan(Arc::new(Parts { writer, reader, tables, root, unmatched_branches, size }))
    }

    /// The step for the outermost value.
    #[inline]
    pub fn root(&self) -> Step<'_> {
        let tables = &self.0.tables;
        Step { tables, action: &tables.actions[self.0.root.0 as usize] }
    }

    /// Whether the bytes can be decoded straight as the reader's schema.
    #[inline]
    pub fn is_same(&self) -> bool {
        self.0.root.is_same()
    }

    /// The writer's schema.
    pub fn writer(&self) -> &Schema {
        &self.0.writer
    }

    /// The reader's schema.
    pub fn reader(&self) -> &Schema {
        &self.0.reader
    }

    /// For a writer's union at the root, whether a branch of the reader was chosen for this one.
    #[doc(hidden)]
    pub fn matches_branch(&self, writer_index: usize) -> bool {
        self.0.writer.root().as_union().is_some_and(|union| union.branch(writer_index).is_some())
            && self.0.unmatched_branches.binary_search(&writer_index).is_err()
    }

    /// The bytes of memory that the plan holds, the two schemas aside.
    pub fn size(&self) -> usize {
        self.0.size
    }
}
