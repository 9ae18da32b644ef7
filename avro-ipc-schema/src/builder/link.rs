//! Binds references to their definitions, and merges definitions that are repeated.

use std::sync::Arc;

use super::Builder;
use crate::error::{Fault, Span, quote};
use crate::model::Arena;
use crate::{Name, Type, TypeId};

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
        let reference = self.written(name, namespace, at)?;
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
        let reference = self.written(name, namespace, at)?;
        Ok(self.postpone(reference, at))
    }

    fn written(&mut self, name: &str, space: Option<&str>, at: Span) -> Result<Reference, Fault> {
        Ok(Reference { name: self.qualify(name, space, at)?, is_bare: !name.contains('.') })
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
}

/// Refuses a definition that differs from the first of its name.
pub(super) fn check_repeats(
    arena: &Arc<Arena>,
    definitions: &[TypeId],
    targets: &Targets,
) -> Result<(), Fault> {
    for &id in definitions {
        let ty = Type { arena, id };
        let first = ty.sibling(targets[id.index()].unwrap_or(id));
        if !first.is(ty) && !first.is_written_like(ty) {
            let cause = format!("{} is defined twice, differently", quote(ty.label()));
            return Err(ty.node().at.fault(cause));
        }
    }
    Ok(())
}
