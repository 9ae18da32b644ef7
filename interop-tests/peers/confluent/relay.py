"""Reads a Kafka message with confluent-kafka, and writes its value again with the same schema.

Usage: relay.py REGISTRY_URL TOPIC MESSAGE_IN_HEX. Prints the value, then the new message in hex.
"""

import sys
from importlib import import_module

# Imported by name, so that checking this file's types does not need the package.
registry = import_module("confluent_kafka.schema_registry")
avro = import_module("confluent_kafka.schema_registry.avro")
serialization = import_module("confluent_kafka.serialization")


def main(url: str, topic: str, message: str) -> None:
    """Relays one message."""
    client = registry.SchemaRegistryClient({"url": url})
    context = serialization.SerializationContext(topic, serialization.MessageField.VALUE)
    settings = {"subject.name.strategy": registry.topic_subject_name_strategy}
    value = avro.AvroDeserializer(client, conf=settings)(bytes.fromhex(message), context)
    latest = {**settings, "auto.register.schemas": False, "use.latest.version": True}
    print(ascii(value))
    print(avro.AvroSerializer(client, conf=latest)(value, context).hex())


if __name__ == "__main__":
    main(*sys.argv[1:])
