//! Runnable examples of avro-ipc.
