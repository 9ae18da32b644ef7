//! Typed values that layers attach to a call.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// Typed values that layers attach to a call, one of each type. They never leave the process.
#[derive(Clone, Default)]
pub struct Extensions(Option<Arc<Entry>>);

/// A list, newest first: there are few, and a call without any pays one word.
struct Entry {
    value: Box<dyn Any + Send + Sync>,
    older: Extensions,
}

impl Extensions {
    /// Attaches `value`, in place of any other of its type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        let older = std::mem::take(self);
        self.0 = Some(Arc::new(Entry { value: Box::new(value), older }));
    }

    /// The attached value of type `T`.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        std::iter::successors(self.0.as_deref(), |entry| entry.older.0.as_deref())
            .find_map(|entry| entry.value.downcast_ref())
    }
}

impl fmt::Debug for Extensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extensions").finish_non_exhaustive()
    }
}
