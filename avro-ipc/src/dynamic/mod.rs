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

mod client;
mod server;

pub use avro_ipc_codec::value::{Fixed, Record, Sampler, Symbol, Value};
pub use client::{DynamicClient, find_message};
pub use server::{DynamicServer, HandlerError, Invocation};
