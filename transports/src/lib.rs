//! TCP, TLS, HTTP and Unix socket transports for avro-ipc.
