//! The checks that need every type, and the assembly of the immutable model.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::link::{Targets, check_repeats};
use super::rules::check_free_name;
use super::{Builder, IDEMPOTENT, MAX_WARNINGS, MessageDef, Owner, ProtocolDef};
use crate::error::{Fault, Span, quote};
use crate::model::{Arena, Node, ProtocolParts, Shape, visit_children_first};
use crate::plan::DefaultEncoder;
use crate::{Json, Message, Name, Protocol, Schema, Type, TypeId};

/// All that a builder made.
pub(crate) struct Finished {
    pub(crate) arena: Arc<Arena>,
    pub(crate) types: Vec<TypeId>,
    pub(crate) roots: Vec<Schema>,
    pub(crate) protocol: Option<Protocol>,
    pub(crate) warnings: Vec<Fault>,
}

/// A message whose parameters and errors have become types.
struct Lowered {
    definition: MessageDef,
    request: TypeId,
    errors: TypeId,
}

impl Builder {
    /// A misspelt name in the protocol's list would silently cost a message its retries.
    fn check_idempotent(&mut self, protocol: &ProtocolDef, messages: &[Lowered]) {
        let mut names = None;
        for name in listed_as_idempotent(protocol) {
            let names: &HashSet<&str> = names.get_or_insert_with(|| {
                messages.iter().map(|message| message.definition.name.as_str()).collect()
            });
            if !names.contains(name) {
                self.warn_with(protocol.at, |_| {
                    format!("`{IDEMPOTENT}` lists {}, which is not a message", quote(name))
                });
            }
        }
    }

    pub(crate) fn complete(
        mut self,
        mut protocol: Option<ProtocolDef>,
        roots: &[TypeId],
    ) -> Result<Finished, Fault> {
        self.first_fault.take().map_or(Ok(()), Err)?;
        let mut messages = Vec::new();
        if let Some(protocol) = &mut protocol {
            let name = Name::new(&protocol.full_name, None);
            check_free_name("protocol", name.short(), protocol.at)?;
            check_free_name("protocol", name.full(), protocol.at)?;
            Owner::Protocol.check(&protocol.props, protocol.at)?;
            messages = self.lower_messages(std::mem::take(&mut protocol.messages))?;
            self.check_idempotent(protocol, &messages);
        }
        let targets = self.link()?;
        for message in &mut messages {
            self.link_message(message, &targets)?;
        }
        let roots = roots.iter().map(|id| targets.get(*id).ok_or_else(|| self.undefined(*id)));
        let roots = roots.collect::<Result<Vec<_>, _>>()?;
        self.nodes.iter().try_for_each(|node| self.check_union(node))?;
        self.first_fault.take().map_or(Ok(()), Err)?;
        measure(&mut self.nodes);

        let arena = Arc::new(Arena { nodes: self.nodes });
        check_repeats(&arena, &self.definitions, &targets)?;
        let mut types = self.definitions;
        types.retain(|id| targets.get(*id) == Some(*id));
        Ok(Finished {
            protocol: protocol.map(|head| assemble(head, messages, &arena, types.clone())),
            roots: roots.into_iter().map(|root| Schema { arena: arena.clone(), root }).collect(),
            warnings: self.warnings,
            arena,
            types,
        })
    }

    fn lower_messages(&mut self, definitions: Vec<MessageDef>) -> Result<Vec<Lowered>, Fault> {
        let mut messages = IndexMap::<String, Lowered>::with_capacity(definitions.len());
        for mut definition in definitions {
            let at = definition.at;
            check_free_name("message", &definition.name, at)?;
            Owner::Message.check(&definition.props, at)?;
            let repeated = || format!("two messages are named {}", quote(&definition.name));
            match messages.get(&definition.name) {
                Some(first) if first.definition.at.source == at.source => {
                    return Err(at.fault(repeated()));
                }
                Some(_) => self.warn(at.fault(repeated() + "; this one replaces the other")),
                None => {}
            }
            let request = self.record(std::mem::take(&mut definition.parameters), false)?;
            let (request, errors) = (self.add(request, at), self.add(Shape::Null, at));
            messages.insert(definition.name.clone(), Lowered { definition, request, errors });
        }
        Ok(messages.into_values().collect())
    }

    fn link_message(&mut self, lowered: &mut Lowered, targets: &Targets) -> Result<(), Fault> {
        let message = &mut lowered.definition;
        let (at, name) = (message.at, quote(&message.name));
        message.response =
            targets.get(message.response).ok_or_else(|| self.undefined(message.response))?;

        let mut errors = vec![TypeId::STRING];
        for &written in &message.errors {
            match targets.get(written) {
                Some(id) => errors.extend(self.branches(id).unwrap_or(&[id])),
                None => self.drop_java_exception(written)?,
            }
        }
        for &error in &errors[1..] {
            let declares = |builder: &Self| {
                format!("the message {name} declares {}", quote(builder.label(error)))
            };
            match &self.nodes[error.index()].shape {
                Shape::Record(record) if record.is_error => {}
                Shape::Record(_) => self.warn_with(at, |builder| {
                    declares(builder) + ", a record; Java accepts only an `error`"
                }),
                _ => return Err(at.fault(declares(self) + ", which is not an error type")),
            }
        }
        let returns_null = matches!(self.nodes[message.response.index()].shape, Shape::Null);
        if message.one_way && (!returns_null || errors.len() > 1) {
            let cause = format!("the one-way message {name} can have no response and no errors");
            return Err(at.fault(cause));
        }
        self.nodes[lowered.errors.index()].shape = Shape::Union(errors.into());
        Ok(())
    }

    /// Java's protocols can declare exceptions that they do not define. Any other undefined error is a fault.
    fn drop_java_exception(&mut self, undefined: TypeId) -> Result<(), Fault> {
        let (name, at) = self.postponed(undefined);
        if !name.namespace().is_some_and(|space| space == "java" || space.starts_with("java.")) {
            return Err(self.undefined(undefined));
        }
        self.warn_with(at, |_| {
            format!(
                "undefined type {} is taken to mean the system error, and dropped",
                quote(name.full())
            )
        });
        Ok(())
    }

    fn check_union(&self, node: &Node) -> Result<(), Fault> {
        let Shape::Union(branches) = &node.shape else { return Ok(()) };
        let mut labels = HashSet::new();
        for &branch in branches {
            if self.branches(branch).is_some() {
                return Err(node.at.fault("a union cannot hold another union"));
            }
            let Node { named, shape, .. } = &self.nodes[branch.index()];
            let label = match named {
                Some(named) => named.name.key(),
                None => (None, shape.keyword()),
            };
            if !labels.insert(label) {
                let label = quote(self.label(branch));
                return Err(node.at.fault(format!("a union cannot hold {label} twice")));
            }
        }
        Ok(())
    }
}

/// Finds the types whose values all have one size. A record that holds itself has none.
fn measure(nodes: &mut [Node]) {
    let mut order = Vec::with_capacity(nodes.len());
    visit_children_first(nodes, (0..nodes.len() as u32).map(TypeId), |id| order.push(id));
    for id in order {
        nodes[id.index()].fixed_size = match &nodes[id.index()].shape {
            Shape::Null => Some(0),
            Shape::Boolean => Some(1),
            Shape::Float => Some(4),
            Shape::Double => Some(8),
            Shape::Fixed(size) => Some(*size),
            record @ Shape::Record(_) => record
                .children()
                .try_fold(0u32, |sum, field| sum.checked_add(nodes[field.index()].fixed_size?)),
            _ => None,
        };
    }
}

fn listed_as_idempotent(protocol: &ProtocolDef) -> impl Iterator<Item = &str> {
    let list = protocol.props.get(IDEMPOTENT).and_then(Json::as_array);
    list.unwrap_or_default().iter().filter_map(Json::as_str)
}

fn assemble(
    head: ProtocolDef,
    messages: Vec<Lowered>,
    arena: &Arc<Arena>,
    types: Vec<TypeId>,
) -> Protocol {
    let schema = |root| Schema { arena: arena.clone(), root };
    let listed: HashSet<&str> = listed_as_idempotent(&head).collect();
    let messages: Vec<Message> = messages
        .into_iter()
        .map(|Lowered { definition, request, errors }| Message {
            idempotent: definition.props.get(IDEMPOTENT) == Some(&Json::Bool(true))
                || listed.contains(definition.name.as_str()),
            name: definition.name,
            doc: definition.doc,
            props: definition.props,
            request: schema(request),
            response: schema(definition.response),
            errors: schema(errors),
            one_way: definition.one_way,
        })
        .collect();
    let name = Name::new(&head.full_name, None);
    // The full name is cached on first use. Building it now makes the protocol's measured size final.
    name.full();
    Protocol(Arc::new(ProtocolParts {
        name,
        doc: head.doc,
        props: head.props,
        arena: arena.clone(),
        types,
        positions: messages.iter().map(|message| message.name.clone()).zip(0..).collect(),
        messages,
        text: OnceLock::new(),
        md5: OnceLock::new(),
    }))
}

impl Finished {
    pub(crate) fn into_protocol(self) -> Protocol {
        self.protocol.expect("the builder was completed with a protocol")
    }

    /// Checks the defaults and decimals. Only a reader's defaults are ever used, so this is
    /// not worth doing for a peer's text.
    pub(crate) fn checked(mut self) -> Result<Self, Fault> {
        let mut encoder = DefaultEncoder::new();
        let mut doubts = Vec::new();
        for id in (0..self.arena.nodes.len() as u32).map(TypeId) {
            let ty = Type { arena: &self.arena, id };
            let fields = ty.as_record().into_iter().flat_map(|record| record.fields());
            for field in fields.filter(|field| field.default().is_some()) {
                if let Some(mismatch) = encoder.encode(field).err().filter(|m| !m.is_limit()) {
                    doubts.push(field.node.at.fault(mismatch.to_string()));
                }
            }
            let claims_decimal = ty.props().get("logicalType") == Some(&"decimal".into());
            if claims_decimal && ty.logical().is_none() {
                let cause = "this decimal's type, precision or scale is invalid, so it is ignored";
                doubts.push(ty.node().at.fault(cause));
            }
        }
        if let Some(in_code) = doubts.iter().find(|doubt| doubt.at == Span::NOWHERE) {
            return Err(in_code.clone());
        }
        self.warnings.extend(doubts);
        self.warnings.truncate(MAX_WARNINGS);
        Ok(self)
    }
}
