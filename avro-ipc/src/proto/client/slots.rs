//! A table of calls by ticket. We choose the tickets, so it needs no hashing and has no collisions.

/// Names a call: its serial if it is two-way, and a number above all serials if not.
pub type Ticket = u32;

/// A ticket's low bits are its place. The number of places is a power of two.
#[derive(Debug)]
pub(super) struct Slots<T> {
    places: Vec<Option<(Ticket, T)>>,
    len: usize,
}

impl<T> Slots<T> {
    pub(super) fn new() -> Self {
        Self { places: Vec::from([None]), len: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The first of `candidates` that can be inserted. At least half of all places are free.
    #[inline]
    pub(super) fn vacancy(&mut self, mut candidates: impl FnMut() -> Ticket) -> Ticket {
        if self.len * 2 >= self.places.len() {
            self.grow();
        }
        loop {
            let ticket = candidates();
            if self.place(ticket).is_none() {
                return ticket;
            }
        }
    }

    /// Takes a ticket that [`vacancy`](Self::vacancy) has just given.
    #[inline]
    pub(super) fn insert(&mut self, ticket: Ticket, value: T) {
        *self.place(ticket) = Some((ticket, value));
        self.len += 1;
    }

    #[inline]
    pub(super) fn get_mut(&mut self, ticket: Ticket) -> Option<&mut T> {
        self.place(ticket).as_mut().filter(|(holder, _)| *holder == ticket).map(|(_, value)| value)
    }

    #[inline]
    pub(super) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let (_, value) = self.place(ticket).take_if(|(holder, _)| *holder == ticket)?;
        self.len -= 1;
        Some(value)
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.places.iter_mut().flatten().map(|(_, value)| value)
    }

    #[inline]
    fn place(&mut self, ticket: Ticket) -> &mut Option<(Ticket, T)> {
        let mask = self.places.len() - 1;
        &mut self.places[ticket as usize & mask]
    }

    /// Tickets that had different places still do when one more bit counts.
    #[cold]
    fn grow(&mut self) {
        let doubled = std::iter::repeat_with(|| None).take(2 * self.places.len()).collect();
        for (ticket, value) in std::mem::replace(&mut self.places, doubled).into_iter().flatten() {
            *self.place(ticket) = Some((ticket, value));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn behaves_like_a_map_while_it_grows() {
        let mut rng = fastrand::Rng::with_seed(3);
        let (mut slots, mut model) = (Slots::new(), BTreeMap::new());
        for value in 0..20_000 {
            let ticket = rng.u32(..4096);
            assert_eq!(slots.get_mut(ticket), model.get_mut(&ticket));
            if model.len() < 1500 && rng.bool() {
                let ticket = slots.vacancy(|| rng.u32(..4096));
                slots.insert(ticket, value);
                assert_eq!(model.insert(ticket, value), None);
            } else {
                assert_eq!(slots.remove(ticket), model.remove(&ticket));
            }
            assert_eq!(slots.len(), model.len());
        }
        assert_eq!(slots.values_mut().count(), model.len());
    }
}
