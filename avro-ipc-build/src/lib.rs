//! Generates Rust types, clients and servers from Avro protocols and schemas.
//!
//! Most projects need only `avro_ipc::include_protocol!`, which runs this generator as a macro. Use this crate from
//! `build.rs` to get the code as a file:
//!
//! ```no_run
//! fn main() -> Result<(), avro_ipc_build::Error> {
//!     avro_ipc_build::Generator::new().file("protocols/users.avpr").write("users.rs")
//! }
//! ```
//!
//! and bring it in with `include!(concat!(env!("OUT_DIR"), "/users.rs"));`.

mod description;
mod docs;
mod emit;
mod error;
mod files;
mod generator;
#[doc(hidden)]
pub mod items;
mod names;

pub use error::Error;
pub use generator::{Generated, Generator};
