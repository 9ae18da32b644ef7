//! Benchmarks of avro-ipc beside its rivals.
