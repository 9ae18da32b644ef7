//! Binds references to their definitions, and merges definitions that are repeated.

use std::sync::Arc;

use super::Builder;
use crate::error::{Fault, Span, quote};
use crate::model::{Arena, Namespace};
use crate::{Name, Type, TypeId};

/// The ids from here up stand for postponed references. Those have no node, which would dwarf their text.
pub(super) const FIRST_REFERENCE: u32 = 1 << 31;

impl TypeId {
    pub(crate) fn is_late_reference(self) -> bool {
        self.0 >= FIRST_REFERENCE
    }
}

/// A use of a name that is looked up once every definition is known.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Reference {
    written: Box<str>,
    enclosing: Option<Namespace>,
}

/// What each id stands for.
pub(super) struct Targets {
    of_nodes: Vec<TypeId>,
    of_references: Vec<Option<TypeId>>,
}

impl Targets {
    /// `None` for an undefined name.
    pub(super) fn get(&self, id: TypeId) -> Option<TypeId> {
        match id.0.checked_sub(FIRST_REFERENCE) {
            Some(position) => self.of_references[position as usize],
            None => Some(self.of_nodes[id.index()]),
        }
    }
}

impl Builder {
    /// The type that `name` means in `namespace`: one defined so far, or else a later one.
    pub(crate) fn reference(
        &mut self,
        name: &str,
        namespace: Option<&Namespace>,
        at: Span,
    ) -> Result<TypeId, Fault> {
        self.look_up(name, namespace).map_or_else(|| self.late_reference(name, namespace, at), Ok)
    }

    /// Like [`reference`](Self::reference), but a later type in `namespace` goes before an earlier
    /// one that has none.
    pub(crate) fn late_reference(
        &mut self,
        name: &str,
        namespace: Option<&Namespace>,
        at: Span,
    ) -> Result<TypeId, Fault> {
        super::qualify(name, namespace, at)?;
        let reference = Reference { written: name.into(), enclosing: namespace.cloned() };
        let entry = self.references.entry(reference);
        let id = TypeId(FIRST_REFERENCE + entry.index() as u32);
        entry.or_insert(at);
        Ok(id)
    }

    /// A name that is written without a namespace may also mean a type that has none.
    fn look_up(&self, written: &str, enclosing: Option<&Namespace>) -> Option<TypeId> {
        let find = |namespace| self.names.get(&Name::new(written, namespace));
        find(enclosing).or_else(|| find(None)).copied()
    }

    /// Makes every type refer to the first definition of each name that it uses.
    pub(super) fn link(&mut self) -> Result<Targets, Fault> {
        let look_up = |used: &Reference| self.look_up(&used.written, used.enclosing.as_ref());
        let mut targets = Targets {
            of_nodes: (0..self.nodes.len() as u32).map(TypeId).collect(),
            of_references: self.references.keys().map(look_up).collect(),
        };
        for id in &self.definitions {
            if let Some(named) = &self.nodes[id.index()].named {
                targets.of_nodes[id.index()] = self.names[&named.name];
            }
        }

        let used = self.nodes.iter().flat_map(|node| node.shape.children());
        if let Some(id) = used.filter(|id| targets.get(*id).is_none()).min() {
            return Err(self.undefined(id));
        }
        for node in &mut self.nodes {
            node.shape.replace_children(|id| targets.get(id).unwrap_or(id));
        }
        Ok(targets)
    }

    /// The name that the postponed reference `id` asks for, and where it first does.
    pub(super) fn postponed(&self, id: TypeId) -> (Name, Span) {
        let (Reference { written, enclosing }, at) = self
            .references
            .get_index((id.0 - FIRST_REFERENCE) as usize)
            .expect("only a postponed reference can be undefined");
        (Name::new(written, enclosing.as_ref()), *at)
    }

    pub(super) fn undefined(&self, id: TypeId) -> Fault {
        let (name, at) = self.postponed(id);
        let is_similar = |known: &&Name| known.short().eq_ignore_ascii_case(name.short());
        let similar = self.names.keys().filter(is_similar);
        let hint = match similar.min_by_key(|known| (known.namespace(), known.short())) {
            Some(similar) => format!("; did you mean {}?", quote(similar.full())),
            None => String::new(),
        };
        at.fault(format!("undefined type {}{hint}", quote(name.full())))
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
        let first = ty.sibling(targets.get(id).unwrap_or(id));
        if !first.is(ty) && !first.is_written_like(ty) {
            let cause = format!("{} is defined twice, differently", quote(ty.label()));
            return Err(ty.node().at.fault(cause));
        }
    }
    Ok(())
}
