//! The small parts of the IDL: words, documentation comments and annotations.

use indexmap::IndexMap;

use super::{Namespace, Parser, doc_comment};
use crate::builder::qualify;
use crate::error::{Fault, Span};
use crate::json::{Object, Outline};
use crate::{DEFAULT_MAX_DEPTH, Name, model};

/// The documentation comment and the annotations in front of something.
pub(super) struct Annotations<'t> {
    pub(super) doc: Option<String>,
    values: IndexMap<String, Outline<'t>>,
}

impl<'t> Annotations<'t> {
    /// Removes an annotation that has a meaning of its own.
    pub(super) fn take(&mut self, name: &str) -> Option<Outline<'t>> {
        self.values.shift_remove(name)
    }

    /// The annotations that are left, as properties.
    pub(super) fn props(&self) -> Result<Object, Fault> {
        let values = self.values.iter();
        values
            .map(|(name, value)| Ok((name.clone(), value.root().to_json(DEFAULT_MAX_DEPTH)?)))
            .collect()
    }
}

impl<'t> Parser<'t, '_, '_> {
    /// The next word as written, with its backticks, so that an escaped one is never a keyword.
    pub(super) fn peek_word(&mut self) -> Result<&'t str, Fault> {
        self.scanner.peek()?;
        let rest = self.scanner.rest();
        let ends_word = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.' | '-' | '`');
        Ok(&rest[..rest.find(ends_word).unwrap_or(rest.len())])
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> Result<bool, Fault> {
        let found = self.peek_word()? == keyword;
        if found {
            self.scanner.advance(keyword.len());
        }
        Ok(found)
    }

    /// Reads parts that are joined by dots or dashes, each of which may be in backticks.
    pub(super) fn identifier(&mut self, what: &str) -> Result<(String, Span), Fault> {
        let word = self.peek_word()?;
        let is_valid = |part: &str| {
            let bare =
                part.strip_prefix('`').and_then(|part| part.strip_suffix('`')).unwrap_or(part);
            bare.starts_with(|c: char| !c.is_numeric()) && !bare.contains('`')
        };
        if !word.split(['.', '-']).all(is_valid) {
            return Err(self.scanner.expected(what));
        }
        let at = self.scanner.here();
        Ok((self.scanner.advance(word.len()).replace('`', ""), at))
    }

    /// Reads the name of a type or protocol, in the namespace that `@namespace` may change.
    pub(super) fn declared_name(
        &mut self,
        head: &mut Annotations<'_>,
        space: Namespace<'_>,
    ) -> Result<(Name, Span), Fault> {
        let (name, at) = self.identifier("a name")?;
        let own = head.take("namespace");
        let own = own.as_ref().map(|own| own.root().text("@namespace")).transpose()?;
        let own = own.map(|own| model::Namespace::new(&own));
        Ok((qualify(&name, own.as_ref().map_or(space, Option::as_ref), at)?, at))
    }

    /// Takes the documentation comment that comes right before the next token.
    pub(super) fn doc(&mut self) -> Result<Option<String>, Fault> {
        let at = self.scanner.start()?;
        let doc = self.scanner.doc_comments.pop_if(|doc| doc.before == at);
        self.drop_doc_comments();
        Ok(doc.map(|doc| doc_comment::text(doc.inside)))
    }

    pub(super) fn drop_doc_comments(&mut self) {
        for doc in self.scanner.doc_comments.drain(..) {
            let cause = "this documentation comment belongs to nothing, and is ignored";
            self.session.builder.warn(doc.at.fault(cause));
        }
    }

    pub(super) fn annotations(&mut self) -> Result<Annotations<'t>, Fault> {
        let doc = self.doc()?;
        Ok(Annotations { doc, ..self.annotations_alone()? })
    }

    pub(super) fn annotations_alone(&mut self) -> Result<Annotations<'t>, Fault> {
        let mut values = IndexMap::new();
        while self.scanner.eat(b'@')? {
            let (name, _) = self.identifier("an annotation's name")?;
            self.scanner.expect(b'(')?;
            values.insert(name, self.scanner.value(DEFAULT_MAX_DEPTH)?);
            self.scanner.expect(b')')?;
        }
        Ok(Annotations { doc: None, values })
    }
}
