//! The immutable model: an arena of types, and the views and handles that read it.

mod heap_size;
mod logical;
mod name;
mod node;
mod protocol;
mod sameness;
mod schema;
mod views;

pub use logical::Logical;
pub use name::Name;
pub(crate) use name::{NameKey, Namespace};
pub(crate) use node::{Arena, EnumNode, FieldNode, Named, Node, RecordNode, Shape};
pub use node::{Order, TypeId};
pub(crate) use node::{PRIMITIVES, props_or_empty, visit_children_first};
pub(crate) use protocol::ProtocolParts;
pub use protocol::{Message, Protocol};
pub use schema::{Kind, Schema, Type};
pub use views::{Enum, Field, Record, Union};
