//! Values of schemas that are known only at run time.
//!
//! ```
//! use avro_ipc_codec::value::Value;
//! use avro_ipc_codec::schema::{Json, Schema};
//!
//! let schema = Schema::parse(
//!     r#"{"type": "record", "name": "User", "fields": [
//!         {"name": "id", "type": "long"},
//!         {"name": "email", "type": ["null", "string"], "default": null}
//!     ]}"#,
//! )?;
//! let user = Value::from_json(&Json::parse(r#"{"id": 7}"#)?, &schema)?;
//! assert_eq!(user["id"], Value::Long(7));
//! assert_eq!(user.to_vec(&schema)?, [14, 0]);
//! assert_eq!(user.to_string(), r#"{"id":7,"email":null}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod annotated;
mod branch;
mod fit;
mod json;
mod misfit;
mod model;
mod named;
mod read;
mod sample;
mod scalar;
#[cfg(feature = "serde")]
mod serde_from_value;
#[cfg(feature = "serde")]
pub(crate) mod serde_generated;
#[cfg(feature = "serde")]
mod serde_to_value;
mod typed;
mod write;

pub use model::Value;
pub use named::{Fixed, Record, Symbol};
pub use sample::Sampler;
