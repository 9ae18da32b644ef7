//! Finds where a `Box` is needed to give recursive records a size.

use std::collections::HashSet;

use avro_ipc_schema::Type;

use super::Catalog;

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

/// The pairs of a record and a record that it must hold in a `Box`, as positions in the catalog.
///
/// They are the back edges of a depth-first search, so a simple cycle gets one `Box`. Arrays and maps need none.
pub(super) fn boxed_edges(catalog: &Catalog<'_>) -> HashSet<(usize, usize)> {
    let mut visits = vec![Visit::New; catalog.entries.len()];
    let mut boxed = HashSet::new();
    // A record comes after those that it uses, so this starts from the outermost and boxes the references back to it.
    for root in (0..visits.len()).rev() {
        if visits[root] != Visit::New {
            continue;
        }
        visits[root] = Visit::Open;
        let mut stack = vec![(root, held_inline(catalog, root))];
        while let Some((holder, held)) = stack.last_mut() {
            match held.pop() {
                Some(next) if visits[next] == Visit::New => {
                    visits[next] = Visit::Open;
                    stack.push((next, held_inline(catalog, next)));
                }
                Some(next) if visits[next] == Visit::Open => drop(boxed.insert((*holder, next))),
                Some(_) => {}
                None => {
                    visits[*holder] = Visit::Done;
                    stack.pop();
                }
            }
        }
    }
    // Where many records hold each other, as in a syntax tree, each would double the others' size unless boxed too.
    let holders: HashSet<usize> = boxed.iter().map(|&(holder, _)| holder).collect();
    for &holder in &holders {
        let mutual = held_inline(catalog, holder)
            .into_iter()
            .filter(|&held| boxed.contains(&(held, holder)));
        boxed.extend(mutual.map(|held| (holder, held)).collect::<Vec<_>>());
    }
    boxed
}

fn held_inline(catalog: &Catalog<'_>, holder: usize) -> Vec<usize> {
    let fields =
        catalog.entries[holder].ty.as_record().into_iter().flat_map(|record| record.fields());
    let types = fields.flat_map(|field| match field.ty().as_union() {
        Some(union) => union.branches().collect(),
        None => vec![field.ty()],
    });
    types.filter(|ty: &Type<'_>| ty.as_record().is_some()).map(|ty| catalog.position(ty)).collect()
}
