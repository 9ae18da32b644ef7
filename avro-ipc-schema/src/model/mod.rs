//! The immutable model: an arena of types, and the views and handles that read it.

mod logical;
mod name;
mod node;
mod protocol;
mod schema;
mod views;

pub use logical::Logical;
pub use name::Name;
pub use node::{Order, TypeId};
#[allow(unused_imports)]
pub(crate) use node::{Arena, EnumNode, FieldNode, Named, Node, RecordNode, Shape};
pub use protocol::{Message, Protocol};
pub use schema::{Kind, Schema, Type};
pub use views::{Enum, Field, Record, Union};
