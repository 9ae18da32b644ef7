//! The text of a protocol or schema that is embedded in the code generated from it.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::OnceLock;

use avro_ipc_schema::{Builder, Plan, Protocol, Schema, Type, TypeId};

/// The full name of an Avro type, and the schema of the user's type that stands in for it.
type StandIn = (&'static str, fn() -> Schema);

/// Embedded text, parsed on first use.
pub struct Source {
    text: &'static str,
    is_protocol: bool,
    stand_ins: &'static [StandIn],
    idempotent: &'static [&'static str],
    parsed: OnceLock<Parsed>,
    checked: OnceLock<()>,
}

struct Parsed {
    protocol: Option<Protocol>,
    types: HashMap<String, Schema>,
}

impl Source {
    /// The text of a protocol.
    pub const fn of_protocol(text: &'static str, stand_ins: &'static [StandIn]) -> Self {
        Self::new(text, true, stand_ins)
    }

    /// Marks messages as idempotent, which leaves the protocol's text as it is.
    #[must_use]
    pub const fn idempotent(mut self, messages: &'static [&'static str]) -> Self {
        self.idempotent = messages;
        self
    }

    /// The text of a schema.
    pub const fn of_schema(text: &'static str, stand_ins: &'static [StandIn]) -> Self {
        Self::new(text, false, stand_ins)
    }

    const fn new(text: &'static str, is_protocol: bool, stand_ins: &'static [StandIn]) -> Self {
        Self {
            text,
            is_protocol,
            stand_ins,
            idempotent: &[],
            parsed: OnceLock::new(),
            checked: OnceLock::new(),
        }
    }

    /// The protocol.
    pub fn protocol(&self) -> Protocol {
        self.checked().protocol.clone().expect("only a protocol has services")
    }

    /// Copies one of the named types into `builder`.
    pub fn describe(&self, builder: &mut Builder, full_name: &str) -> TypeId {
        builder.import(self.checked().types[full_name].root())
    }

    fn checked(&self) -> &Parsed {
        thread_local! {
            // A stand-in may hold generated types, whose descriptions call this again. The flag ends that recursion.
            static CHECKING: Cell<bool> = const { Cell::new(false) };
        }
        let parsed = self.parsed.get_or_init(|| self.parse());
        if self.checked.get().is_none() && !CHECKING.get() {
            let own = super::describe::while_set(&CHECKING, || {
                self.stand_ins.iter().map(|(_, own)| own()).collect::<Vec<_>>()
            });
            for ((name, _), own) in self.stand_ins.iter().zip(&own) {
                let declared = &parsed.types[*name];
                assert!(
                    Plan::new(own, declared).is_same() && Plan::new(declared, own).is_same(),
                    "the Rust type mapped to {name} has the schema {own}, where {declared} is needed"
                );
            }
            self.checked.get_or_init(|| ());
        }
        parsed
    }

    fn parse(&self) -> Parsed {
        let entry = |ty: Type<'_>| (ty.label().to_owned(), ty.to_schema());
        if self.is_protocol {
            let protocol = Protocol::parse_verbatim(self.text, self.idempotent)
                .expect("the generator checked the text");
            Parsed { types: protocol.types().map(entry).collect(), protocol: Some(protocol) }
        } else {
            let schema = Schema::parse_stored(self.text, usize::MAX)
                .expect("the generator checked the text");
            Parsed {
                types: schema.root().named_types().into_iter().map(entry).collect(),
                protocol: None,
            }
        }
    }
}
