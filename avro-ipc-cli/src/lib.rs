//! Describe, call, mock and check Avro services from the command line.
