//! A client for the Confluent Schema Registry's REST API, and for the Kafka messages that use it.
//!
//! ```no_run
//! use avro_ipc_data::registry::Client;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let registry = Client::new("http://127.0.0.1:8081")?;
//! let bytes = registry.serializer::<String>("greetings-value").await?.serialize(&"hi".into())?;
//! let deserializer = registry.deserializer().subject("greetings-value");
//! let greeting: String = deserializer.deserialize(&bytes).await?;
//! # Ok(())
//! # }
//! ```

mod client;
mod error;
mod http;
mod kafka;
mod references;
mod rules;
mod settings;
mod types;

pub use client::Client;
pub use error::{Error, ErrorKind};
pub use kafka::Deserializer;
pub use settings::ClientBuilder;
pub use types::{Definition, Reference, Registered, Verdict, Version};
