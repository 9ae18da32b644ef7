//! Tests of avro-ipc against other Avro implementations.
