//! Makes schemas and protocols from code. The parsers use it too, so one set of rules checks both.

mod definitions;
mod finish;
mod link;
mod named;
mod rules;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use definitions::Body;
pub use definitions::{FieldDef, MessageDef, NamedDef, ProtocolDef};
pub(crate) use finish::Finished;
use indexmap::IndexMap;
pub(crate) use rules::{Owner, qualify};

use crate::error::{Fault, Span};
use crate::json::Object;
use crate::model::{Arena, Namespace, Node, PRIMITIVES, Shape, visit_children_first};
use crate::{Logical, Name, ParseError, Protocol, Schema, Type, TypeId};

/// The property that allows retries: `true` on a message, or a list of messages on a protocol.
pub(crate) const IDEMPOTENT: &str = "idempotent";

/// More warnings than this are not worth the cost of finding their lines.
const MAX_WARNINGS: usize = 100;

/// Collects types, and checks them when it is finished.
///
/// A [`TypeId`] that a builder returns means something only to that builder.
///
/// ```
/// use avro_ipc_schema::{Builder, FieldDef, NamedDef, TypeId};
///
/// fn list(builder: &mut Builder) -> TypeId {
///     builder.named("demo.List", "list", |builder| {
///         let tail = list(builder);
///         let next = builder.union([TypeId::NULL, tail]);
///         NamedDef::record([FieldDef::new("item", TypeId::INT), FieldDef::new("next", next)])
///     })
/// }
///
/// let mut builder = Builder::new();
/// let root = list(&mut builder);
/// assert_eq!(builder.finish(root)?.root().label(), "demo.List");
/// # Ok::<(), avro_ipc_schema::ParseError>(())
/// ```
pub struct Builder {
    nodes: Vec<Node>,
    /// The first definition of each full name.
    names: HashMap<Name, TypeId>,
    /// Every definition, repeats included, in the order in which they ended.
    definitions: Vec<TypeId>,
    /// The names that were used before their definition, each with its first use.
    references: IndexMap<link::Reference, Span>,
    origins: HashMap<(Name, &'static str), TypeId>,
    /// The copies made of each imported arena, which is kept so that its address stays unique.
    imports: HashMap<usize, (Arc<Arena>, HashMap<TypeId, TypeId>)>,
    default_namespace: Option<Namespace>,
    checks_names: bool,
    first_fault: Option<Fault>,
    warnings: Vec<Fault>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder").field("names", &self.names.keys()).finish_non_exhaustive()
    }
}

impl Builder {
    /// A builder that holds only the primitives: [`TypeId::INT`] and the like.
    pub fn new() -> Self {
        let mut builder = Self {
            nodes: Vec::new(),
            names: HashMap::new(),
            definitions: Vec::new(),
            references: IndexMap::new(),
            origins: HashMap::new(),
            imports: HashMap::new(),
            default_namespace: None,
            checks_names: true,
            first_fault: None,
            warnings: Vec::new(),
        };
        for shape in &PRIMITIVES {
            builder.add(shape.clone(), Span::NOWHERE);
        }
        builder
    }

    pub(crate) fn with_any_names() -> Self {
        Self { checks_names: false, ..Self::new() }
    }

    /// Sets the namespace of the names without a dot that [`named`](Self::named) gets from now on.
    /// A name that starts with a dot still has none.
    pub fn set_default_namespace(&mut self, namespace: &str) {
        self.default_namespace = Namespace::new(namespace);
    }

    /// An array of `items`.
    pub fn array(&mut self, items: TypeId) -> TypeId {
        self.add(Shape::Array(items), Span::NOWHERE)
    }

    /// A map from strings to `values`.
    pub fn map(&mut self, values: TypeId) -> TypeId {
        self.add(Shape::Map(values), Span::NOWHERE)
    }

    /// A union of `branches`.
    pub fn union(&mut self, branches: impl IntoIterator<Item = TypeId>) -> TypeId {
        self.add(Shape::Union(branches.into_iter().collect()), Span::NOWHERE)
    }

    /// The primitive `base` with a logical type. For a fixed, see [`NamedDef::logical`].
    pub fn logical(&mut self, base: TypeId, logical: Logical) -> TypeId {
        let id = self.with_props(base, logical.props());
        if self.nodes[id.index()].logical != Some(logical) {
            let cause = format!("{logical:?} is not a valid logical type of {}", self.label(base));
            self.remember(Err(Span::NOWHERE.fault(cause)));
        }
        id
    }

    /// The primitive, array or map `base` with more properties.
    pub fn with_props(&mut self, base: TypeId, props: Object) -> TypeId {
        let annotated = self.annotate(base, props, Span::NOWHERE);
        let id = *annotated.as_ref().unwrap_or(&base);
        self.remember(annotated.map(drop));
        id
    }

    /// The record, error, enum or fixed called `full_name`.
    ///
    /// `define` runs only the first time that `origin` asks for the name, so it may ask for its own
    /// type again. `origin` tells apart the pieces of code that define types, as
    /// [`std::any::type_name`] does: if two define one name differently, finishing fails.
    pub fn named(
        &mut self,
        full_name: &str,
        origin: &'static str,
        define: impl FnOnce(&mut Builder) -> NamedDef,
    ) -> TypeId {
        let key = (Name::new(full_name, self.default_namespace.as_ref()), origin);
        if let Some(&id) = self.origins.get(&key) {
            return id;
        }
        let id = self.declare(key.0.clone(), Span::NOWHERE);
        self.origins.insert(key, id);
        let definition = define(self);
        let defined = self.define(id, definition);
        self.remember(defined);
        id
    }

    /// Copies a type of a finished schema or protocol, with all that it uses.
    pub fn import(&mut self, ty: Type<'_>) -> TypeId {
        let address = Arc::as_ptr(ty.arena).addr();
        let (arena, mut copies) = self.imports.remove(&address).unwrap_or_else(|| {
            let primitives = (0..PRIMITIVES.len() as u32).map(|id| (TypeId(id), TypeId(id)));
            (ty.arena.clone(), primitives.collect())
        });
        let first_copy = self.nodes.len();
        let unknown = (!copies.contains_key(&ty.id)).then_some(ty.id);
        visit_children_first(&arena.nodes, unknown, |id| {
            copies.entry(id).or_insert_with(|| self.push(arena.nodes[id.index()].clone()));
        });
        for (id, node) in (0..).map(TypeId).zip(&mut self.nodes).skip(first_copy) {
            node.shape.replace_children(|child| copies[&child]);
            if let Some(named) = &node.named {
                self.names.entry(named.name.clone()).or_insert(id);
                self.definitions.push(id);
            }
        }
        let copy = copies[&ty.id];
        self.imports.insert(address, (arena, copies));
        copy
    }

    /// The full name of a named type, or else its keyword.
    #[doc(hidden)]
    pub fn label(&self, ty: TypeId) -> &str {
        self.nodes[ty.index()].label()
    }

    /// The branches of `ty`, if it is a union.
    #[doc(hidden)]
    pub fn branches(&self, ty: TypeId) -> Option<&[TypeId]> {
        if let Shape::Union(branches) = &self.nodes.get(ty.index())?.shape {
            Some(branches)
        } else {
            None
        }
    }

    /// Checks the types, and makes the schema of `root`.
    ///
    /// What a parser accepts with a warning is an error here, such as a default that does not fit.
    pub fn finish(self, root: TypeId) -> Result<Schema, ParseError> {
        let finished = self.complete(None, &[root]).and_then(Finished::checked);
        finished.map(|mut done| done.roots.remove(0)).map_err(|fault| ParseError::new(fault.cause))
    }

    /// Checks the types, and makes a protocol that has all the named ones.
    pub fn finish_protocol(self, protocol: ProtocolDef) -> Result<Protocol, ParseError> {
        let finished = self.complete(Some(protocol), &[]).and_then(Finished::checked);
        finished.map(Finished::into_protocol).map_err(|fault| ParseError::new(fault.cause))
    }

    pub(crate) fn add(&mut self, shape: Shape, at: Span) -> TypeId {
        self.push(Node { shape, named: None, props: None, logical: None, fixed_size: None, at })
    }

    fn push(&mut self, node: Node) -> TypeId {
        assert!(self.nodes.len() < link::FIRST_REFERENCE as usize, "memory runs out before ids do");
        let id = self.nodes.len() as u32;
        // A few bytes of schema text make a whole node, so the vector grows by a quarter to bound its memory.
        if self.nodes.len() == self.nodes.capacity() {
            self.nodes.reserve_exact(self.nodes.len() / 4 + 16);
        }
        self.nodes.push(node);
        TypeId(id)
    }

    /// A copy of the unnamed type `base` that also has `props`.
    pub(crate) fn annotate(
        &mut self,
        base: TypeId,
        props: Object,
        at: Span,
    ) -> Result<TypeId, Fault> {
        if props.is_empty() {
            return Ok(base);
        }
        let takes_props =
            |node: &&Node| node.named.is_none() && !matches!(node.shape, Shape::Union(_));
        let Some(node) = self.nodes.get(base.index()).filter(takes_props) else {
            return Err(at.fault("a union or a reference to a named type cannot have properties"));
        };
        let all = match node.props.as_deref() {
            Some(own) => own.clone().into_iter().chain(props).collect(),
            None => props,
        };
        let id = self.add(node.shape.clone(), at);
        self.set_props(id, all).map(|()| id)
    }

    fn set_props(&mut self, id: TypeId, props: Object) -> Result<(), Fault> {
        let node = &mut self.nodes[id.index()];
        let owner = if let Shape::Enum(_) = node.shape { Owner::Enum } else { Owner::Type };
        owner.check(&props, node.at)?;
        node.logical = Logical::recognise(&node.shape, &props);
        node.props = (!props.is_empty()).then(|| Box::new(props));
        Ok(())
    }

    fn remember(&mut self, outcome: Result<(), Fault>) {
        self.first_fault = self.first_fault.take().or(outcome.err());
    }

    /// Notes something that some peers accept. Code has no such excuse, so there it is an error.
    pub(crate) fn warn(&mut self, warning: Fault) {
        self.warn_with(warning.at, |_| warning.cause);
    }

    /// Like [`warn`](Self::warn), but the text is made only if the warning is kept.
    fn warn_with(&mut self, at: Span, cause: impl FnOnce(&Self) -> String) {
        if at == Span::NOWHERE {
            self.remember(Err(at.fault(cause(self))));
        } else if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(at.fault(cause(self)));
        }
    }
}
