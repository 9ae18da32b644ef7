//! Prints schemas and protocols byte for byte as Java 1.12.1 does, so that the hashes agree.

mod types;

use types::{Printer, Style};

use crate::{DEFAULT_MAX_DEPTH, Message, Protocol, Type};

pub(crate) fn schema(ty: Type<'_>) -> String {
    Printer::new(Style::Java).single(ty)
}

pub(crate) fn canonical(ty: Type<'_>) -> String {
    Printer::new(Style::Canonical).single(ty)
}

pub(crate) fn protocol(protocol: &Protocol) -> String {
    let mut printer = Printer::new(Style::Java);
    printer.protocol(protocol);
    if printer.deepest > DEFAULT_MAX_DEPTH {
        // Defining each type at its first use turns a long chain of forward references into
        // nesting that no parser takes. Listed side by side, the types can be read back.
        printer = Printer::new(Style::Flat);
        printer.known.extend(protocol.types().map(Type::label));
        printer.protocol(protocol);
    }
    printer.out
}

impl<'a> Printer<'a> {
    fn single(mut self, ty: Type<'a>) -> String {
        self.ty(ty, None);
        self.out
    }

    fn protocol(&mut self, protocol: &'a Protocol) {
        let space = protocol.namespace();
        self.open("protocol", protocol.name());
        self.optional_text("namespace", space);
        self.optional_text("doc", protocol.doc());
        self.props(protocol.props());

        self.out += ",\"types\":[";
        for ty in protocol.types() {
            if self.style == Style::Flat || !self.known.contains(ty.label()) {
                self.separate();
                self.definition(ty, space);
            }
        }
        self.out += "],\"messages\":{";
        for message in protocol.messages() {
            self.message(message, space);
        }
        self.out += "}}";
    }

    fn message(&mut self, message: &'a Message, space: Option<&'a str>) {
        self.key(message.name());
        self.out += "{";
        self.optional_text("doc", message.doc());
        self.props(message.props());
        self.key("request");
        self.parameters(message.parameters(), space);
        self.key("response");
        self.ty(message.response().root(), space);
        if message.declared_errors().len() > 0 {
            self.out += ",\"errors\":[";
            for error in message.declared_errors() {
                self.separate();
                self.ty(error, space);
            }
            self.out += "]";
        }
        if message.is_one_way() {
            self.out += ",\"one-way\":true";
        }
        self.out += "}";
    }
}
