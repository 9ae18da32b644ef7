//! Avro container files, message framings and a Schema Registry client.
