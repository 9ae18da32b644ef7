//! Schema resolution, compiled once for each pair of a writer's and a reader's schema.

mod steps;

use std::sync::Arc;

use steps::Tables;
pub use steps::{Action, FieldDefault, FieldStep, Mismatch, Skip, SkipId, Step, StepId};

use crate::Schema;

/// How to read data written with one schema as another. Cloning it costs one reference count.
#[derive(Clone, Debug)]
pub struct Plan(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    writer: Schema,
    reader: Schema,
    tables: Tables,
    root: StepId,
}

impl Plan {
    /// Plans the resolution. What cannot be resolved becomes a step that fails when data reaches it.
    pub fn new(writer: &Schema, reader: &Schema) -> Plan { unimplemented!() }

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
    pub fn matches_branch(&self, writer_index: usize) -> bool { unimplemented!() }

    /// Roughly how many bytes the plan holds, the two schemas aside.
    pub fn size(&self) -> usize { unimplemented!() }
}
