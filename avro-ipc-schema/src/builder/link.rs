//! Binds references to their definitions, and merges definitions that are repeated.

use super::Builder;
use crate::error::{Fault, Span, quote};
use crate::model::{FieldNode, Node, Shape};
use crate::{Name, TypeId};

/// A use of a name that is looked up once every definition is known.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Reference {
    name: Name,
    /// Whether it was written without a namespace, and so may also mean a type that has none.
    is_bare: bool,
}

/// What each id stands for; `None` for an undefined name.
pub(super) type Targets = Vec<Option<TypeId>>;

impl Builder {
    /// The type that `name` means in `namespace`: one defined so far, or else a later one.
    pub(crate) fn reference(
        &mut self,
        name: &str,
        namespace: Option<&str>,
        at: Span,
    ) -> Result<TypeId, Fault> {
        let reference =
            Reference { name: self.qualify(name, namespace, at)?, is_bare: !name.contains('.') };
        Ok(self.look_up(&reference).unwrap_or_else(|| self.postpone(reference, at)))
    }

    /// Like [`reference`](Self::reference), but a later type in `namespace` goes before an earlier
    /// one that has none.
    pub(crate) fn late_reference(
        &mut self,
        name: &str,
        namespace: Option<&str>,
        at: Span,
    ) -> Result<TypeId, Fault> {
        let reference =
            Reference { name: self.qualify(name, namespace, at)?, is_bare: !name.contains('.') };
        Ok(self.postpone(reference, at))
    }

    fn postpone(&mut self, reference: Reference, at: Span) -> TypeId {
        self.references.get(&reference).copied().unwrap_or_else(|| {
            let id = self.placeholder(reference.name.clone(), at);
            self.references.insert(reference, id);
            id
        })
    }

    fn look_up(&self, Reference { name, is_bare }: &Reference) -> Option<TypeId> {
        let without_namespace = || self.names.get(&Name::new(name.short(), None));
        self.names.get(name).or_else(|| is_bare.then(without_namespace)?).copied()
    }

    /// Makes every type refer to the first definition of each name that it uses.
    pub(super) fn link(&mut self) -> Result<Targets, Fault> {
        let mut targets: Targets = (0..self.nodes.len() as u32).map(TypeId).map(Some).collect();
        for (reference, id) in &self.references {
            targets[id.index()] = self.look_up(reference);
        }
        for id in &self.definitions {
            let named = self.nodes[id.index()].named.as_ref();
            targets[id.index()] = named.and_then(|named| self.names.get(&named.name)).copied();
        }

        let used = self.nodes.iter().flat_map(|node| node.shape.children());
        if let Some(id) = used.filter(|id| targets[id.index()].is_none()).min() {
            return Err(self.undefined(id));
        }
        for node in &mut self.nodes {
            node.shape.replace_children(|id| targets[id.index()].unwrap_or(id));
        }

        for &id in &self.definitions {
            let first = targets[id.index()].unwrap_or(id);
            if first != id && !self.same_definition(first, id) {
                let cause = format!("{} is defined twice, differently", quote(self.label(id)));
                return Err(self.nodes[id.index()].at.fault(cause));
            }
        }
        Ok(targets)
    }

    pub(super) fn undefined(&self, id: TypeId) -> Fault {
        let name = Name::new(self.label(id), None);
        let is_similar = |known: &&Name| known.short().eq_ignore_ascii_case(name.short());
        let hint = match self.names.keys().filter(is_similar).min() {
            Some(similar) => format!("; did you mean {}?", quote(similar.full())),
            None => String::new(),
        };
        self.nodes[id.index()].at.fault(format!("undefined type {}{hint}", quote(name.full())))
    }

    /// Whether two definitions are equal in all but documentation and aliases, as Java has it.
    fn same_definition(&self, first: TypeId, second: TypeId) -> bool {
        let mut pending = vec![(first, second)];
        while let Some((a, b)) = pending.pop() {
            let (a, b) = (&self.nodes[a.index()], &self.nodes[b.index()]);
            if !same_but_for_children(a, b) {
                return false;
            }
            for (a, b) in a.shape.children().zip(b.shape.children()).filter(|(a, b)| a != b) {
                if self.nodes[a.index()].named.is_some() || self.nodes[b.index()].named.is_some() {
                    return false;
                }
                pending.push((a, b));
            }
        }
        true
    }
}

fn same_but_for_children(a: &Node, b: &Node) -> bool {
    let same_shape = match (&a.shape, &b.shape) {
        (Shape::Fixed(a), Shape::Fixed(b)) => a == b,
        (Shape::Union(a), Shape::Union(b)) => a.len() == b.len(),
        (Shape::Enum(a), Shape::Enum(b)) => {
            a.default == b.default && a.symbols.iter().eq(&b.symbols)
        }
        (Shape::Record(a), Shape::Record(b)) => {
            a.fields.len() == b.fields.len() && a.fields.iter().zip(&b.fields).all(same_field)
        }
        _ => true,
    };
    same_shape && a.shape.keyword() == b.shape.keyword() && a.props == b.props
}

fn same_field((a, b): (&FieldNode, &FieldNode)) -> bool {
    // Printed, a default of NaN equals itself.
    let printed = |field: &FieldNode| field.default.as_ref().map(ToString::to_string);
    (&a.name, a.order, &a.props) == (&b.name, b.order, &b.props)
        && (a.default == b.default || printed(a) == printed(b))
}
