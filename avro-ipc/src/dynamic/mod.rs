//! Values, clients and servers for protocols that are known only at run time.

mod annotated;
mod branch;
mod fit;
mod json;
mod misfit;
mod named;
mod read;
mod sample;
mod scalar;
#[cfg(feature = "serde")]
mod serde_from_value;
#[cfg(feature = "serde")]
mod serde_to_value;
mod typed;
mod value;
mod write;

pub use named::{Fixed, Record, Symbol};
pub use sample::Sampler;
pub use value::Value;
