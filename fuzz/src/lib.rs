//! What must hold for everything that a parser accepts.

pub mod depot;

use avro_ipc::schema::compatibility::{Mode, check_protocols};
use avro_ipc::schema::{Document, ParseError, Plan, Protocol, Schema};

/// An error is short and printable; an accepted text prints as one that means the same.
pub fn check_parsed(outcome: Result<Document, ParseError>) {
    let document = match outcome {
        Ok(document) => document,
        Err(error) => {
            let message = format!("{error:#}");
            assert!(message.len() < 4096 && !message.contains(char::is_control), "{message:?}");
            return;
        }
    };
    if let Some(protocol) = document.protocol() {
        let reread = Protocol::parse(protocol.text()).expect("a printed protocol parses");
        assert_eq!(reread.types().len(), protocol.types().len());
        let report = check_protocols(&reread, std::slice::from_ref(protocol), Mode::Full);
        assert!(report.is_compatible(), "{report}");
    }
    for schema in document.schemas() {
        let reread = Schema::parse(&schema.to_string()).expect("a printed schema parses");
        assert_eq!(reread.canonical_form(), schema.canonical_form());
        assert!(Plan::new(schema, &reread).is_same());
    }
}
