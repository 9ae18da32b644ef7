//! Typed values that layers attach to a call.

use std::sync::Arc;

/// Typed values that layers attach to a call, one of each type. They never leave the process.
///
/// It is an [`http::Extensions`], from which it converts, that also takes values which are not `Clone`.
#[derive(Clone, Debug, Default)]
pub struct Extensions(http::Extensions);

/// Lets a request be cloned whatever its extensions hold.
struct Shared<T>(Arc<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl Extensions {
    /// Attaches `value`, in place of any other of its type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(Shared(Arc::new(value)));
    }

    /// The attached value of type `T`.
    pub fn get<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.0.get::<Shared<T>>().map(|shared| &*shared.0).or_else(|| self.0.get())
    }
}

impl From<http::Extensions> for Extensions {
    fn from(extensions: http::Extensions) -> Self {
        Self(extensions)
    }
}
