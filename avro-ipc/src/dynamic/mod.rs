//! Values, clients and servers for protocols that are known only at run time.
//!
//! ```
//! use avro_ipc::dynamic::Value;
//! use avro_ipc::schema::{Json, Schema};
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
mod client;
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
mod server;
mod typed;
mod value;
mod write;

pub use client::DynamicClient;
#[doc(hidden)]
pub use client::find_message;
pub use named::{Fixed, Record, Symbol};
pub use sample::Sampler;
pub use server::{DynamicServer, HandlerError, Invocation};
pub use value::Value;
