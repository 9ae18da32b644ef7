//! The procedural macros of avro-ipc.
