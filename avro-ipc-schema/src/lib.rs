//! Avro schemas and protocols: model, parsers, printer, hashes and resolution plans.
