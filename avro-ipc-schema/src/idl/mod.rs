//! Reads Avro IDL, in both its protocol and its schema syntax, into a [`Builder`](crate::Builder).

mod doc_comment;
mod tokens;
mod types;

use tokens::Annotations;

use crate::builder::IDEMPOTENT;
use crate::error::{Fault, QUOTE_LIMIT, clip};
use crate::json::{Dialect, Object, Scanner};
use crate::load::{Declared, Form, Session};
use crate::{Json, MessageDef, ProtocolDef, TypeId, model};

pub(crate) fn parse(session: &mut Session<'_>, text: &str, source: u32) -> Result<Declared, Fault> {
    // Old editors end a file with Ctrl-Z.
    let text = text.trim_end().trim_end_matches('\u{1a}');
    let mut parser = Parser { scanner: Scanner::new(text, source, Dialect::Idl), session };
    let declared = parser.file()?;
    parser.scanner.expect_end()?;
    parser.drop_doc_comments();
    Ok(declared)
}

struct Parser<'t, 's, 'l> {
    scanner: Scanner<'t>,
    session: &'s mut Session<'l>,
}

type Namespace<'a> = Option<&'a model::Namespace>;

impl Parser<'_, '_, '_> {
    fn file(&mut self) -> Result<Declared, Fault> {
        let mut space = None;
        if self.eat_keyword("namespace")? {
            space = model::Namespace::new(&self.identifier("a namespace")?.0);
            self.scanner.expect(b';')?;
        }
        let mut declared = Declared::Nothing;
        if self.eat_keyword("schema")? {
            declared = Declared::Schema(self.full_type(space.as_ref(), 0)?.id);
            self.scanner.expect(b';')?;
        }
        let mut may_be_protocol = space.is_none() && matches!(declared, Declared::Nothing);
        while self.scanner.peek()?.is_some() {
            if self.eat_keyword("import")? {
                self.import()?;
            } else {
                let mut head = self.annotations()?;
                if may_be_protocol && self.eat_keyword("protocol")? {
                    return Ok(Declared::Protocol(Box::new(self.protocol(head)?)));
                }
                if !self.named_type(&mut head, space.as_ref())? {
                    let first = if may_be_protocol { "`protocol`, `schema`, " } else { "" };
                    let expected = format!("{first}`import`, `record`, `error`, `enum` or `fixed`");
                    return Err(self.scanner.expected(&expected));
                }
            }
            may_be_protocol = false;
        }
        Ok(declared)
    }

    fn protocol(&mut self, mut head: Annotations<'_>) -> Result<ProtocolDef, Fault> {
        let (name, at) = self.declared_name(&mut head, None)?;
        let mut messages = Vec::new();
        self.scanner.expect(b'{')?;
        while !self.scanner.eat(b'}')? {
            if self.scanner.peek()?.is_none() {
                return Err(self.scanner.expected("`}`"));
            }
            if self.eat_keyword("import")? {
                messages.extend(self.import()?);
                continue;
            }
            let mut head = self.annotations()?;
            if !self.named_type(&mut head, name.shared_namespace())? {
                messages.push(self.message(head, name.shared_namespace())?);
            }
        }
        let props = head.props()?;
        Ok(ProtocolDef { full_name: name.to_string(), doc: head.doc, props, messages, at })
    }

    /// Reads the rest of an import statement and its file, and returns that file's messages.
    fn import(&mut self) -> Result<Vec<MessageDef>, Fault> {
        let form = match self.peek_word()? {
            "idl" => Form::Idl,
            "protocol" => Form::Protocol,
            "schema" => Form::Schema,
            _ => return Err(self.scanner.expected("`idl`, `protocol` or `schema`")),
        };
        self.identifier("")?;
        let at = self.scanner.start()?;
        let name = self.scanner.string()?;
        self.scanner.expect(b';')?;
        Ok(match self.session.import(&name, form, at)? {
            Declared::Protocol(protocol) => protocol.messages,
            Declared::Schema(_) | Declared::Nothing => Vec::new(),
        })
    }

    fn message(
        &mut self,
        head: Annotations<'_>,
        space: Namespace<'_>,
    ) -> Result<MessageDef, Fault> {
        let is_void = self.eat_keyword("void")?;
        let (response_at, first_word) = (self.scanner.start()?, self.peek_word()?);
        let written = if is_void { None } else { Some(self.full_type(space, 0)?) };
        let response = written.map_or(TypeId::NULL, |written| written.id);
        let (name, at) = self.identifier("a message name")?;

        let mut parameters = Vec::new();
        self.scanner.expect(b'(')?;
        let mut is_done = self.scanner.eat(b')')?;
        while !is_done {
            let doc = self.doc()?;
            let ty = self.full_type(space, 0)?;
            parameters.push(self.variable(ty, doc)?);
            is_done = self.scanner.list_ends(b')')?;
        }

        let one_way = self.eat_keyword("oneway")?;
        let mut errors = Vec::new();
        let mut has_more = self.eat_keyword("throws")?;
        while has_more {
            let (error, at) = self.identifier("an error type")?;
            errors.push(self.session.builder.late_reference(&error, space, at)?);
            has_more = self.scanner.eat(b',')?;
        }
        self.scanner.expect(b';')?;
        let props = head.props()?;
        if let Some(written) = written.filter(|it| it.is_reference() && !props.is_empty()) {
            let cause = refused_by_java(&name, &props, first_word, written.is_optional());
            self.session.builder.warn(response_at.fault(cause));
        }
        Ok(MessageDef { name, doc: head.doc, props, parameters, response, errors, one_way, at })
    }
}

/// Java takes the annotations of a message for those of its response, if that is a type's name.
fn refused_by_java(message: &str, props: &Object, response: &str, is_optional: bool) -> String {
    let (message, response) = (clip(message, QUOTE_LIMIT), clip(response, QUOTE_LIMIT));
    let advice = if is_optional {
        format!("write the response as `union {{ null, {response} }}`")
    } else if props.len() == 1 && props.get(IDEMPOTENT) == Some(&Json::Bool(true)) {
        format!("write `@{IDEMPOTENT}([\"{message}\"])` before `protocol` instead")
    } else {
        format!("remove it, or change the response to `union {{ {response} }}`")
    };
    format!("Java 1.12 refuses an annotation on a message that returns a named type; {advice}")
}
