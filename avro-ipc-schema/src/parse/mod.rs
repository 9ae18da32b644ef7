//! Reads the JSON forms, `.avsc` and `.avpr`, into a [`Builder`].

mod protocol;
mod types;

pub(crate) use types::{aliases, order, size, too_deep};

use crate::builder::Finished;
use crate::error::Fault;
use crate::json::{Dialect, Outline, Scanner};
use crate::{Builder, ParseError, Protocol, ProtocolDef, Schema, TypeId};

pub(crate) fn schema(
    text: &str,
    max_depth: usize,
    mut builder: Builder,
) -> Result<Schema, ParseError> {
    JsonText::read(text, 0, max_depth)
        .and_then(|json| json.schema(&mut builder))
        .and_then(|root| builder.complete(None, &[root]))
        .map(|mut finished| finished.roots.remove(0))
        .map_err(|fault| fault.locate(text))
}

pub(crate) fn protocol(text: &str, max_depth: usize) -> Result<Protocol, ParseError> {
    let mut builder = Builder::new();
    JsonText::read(text, 0, max_depth)
        .and_then(|json| json.protocol(&mut builder))
        .and_then(|protocol| builder.complete(Some(protocol), &[]))
        .map(Finished::into_protocol)
        .map_err(|fault| fault.locate(text))
}

/// A text that is known to be JSON.
pub(crate) struct JsonText<'a> {
    outline: Outline<'a>,
    trailing: Option<Fault>,
    max_depth: usize,
}

impl<'a> JsonText<'a> {
    pub(crate) fn read(text: &'a str, source: u32, max_depth: usize) -> Result<Self, Fault> {
        let mut scanner = Scanner::new(text, source, Dialect::Json);
        // One level of types takes up to four of JSON, and the innermost may have a deep default.
        let outline = scanner
            .value_within(max_depth.saturating_mul(5).saturating_add(8), |at| {
                too_deep(at, max_depth)
            })?;
        Ok(Self { outline, trailing: scanner.expect_end().err(), max_depth })
    }

    pub(crate) fn is_protocol(&self) -> bool {
        self.outline.root().get("protocol").is_some() && self.outline.root().get("type").is_none()
    }

    pub(crate) fn schema(self, builder: &mut Builder) -> Result<TypeId, Fault> {
        if self.is_protocol() {
            return Err(self.outline.root().at.fault("expected a schema, found a protocol"));
        }
        self.trailing.map_or(Ok(()), Err)?;
        Reader { builder, max_depth: self.max_depth }.ty(self.outline.root(), None)
    }

    pub(crate) fn protocol(self, builder: &mut Builder) -> Result<ProtocolDef, Fault> {
        let protocol =
            Reader { builder, max_depth: self.max_depth }.protocol(self.outline.root())?;
        if let Some(junk) = self.trailing {
            builder.warn(junk.at.fault("the text after the protocol is ignored"));
        }
        Ok(protocol)
    }
}

struct Reader<'b> {
    builder: &'b mut Builder,
    max_depth: usize,
}
