"""Avro's JSON encoding, which the avro package lacks, for values to and from the test."""

from typing import Any

import avro.io
import avro.schema


def read(schema: avro.schema.Schema, json: Any) -> Any:
    """Returns the datum that the JSON value stands for."""
    if isinstance(schema, avro.schema.UnionSchema) and json is not None:
        [(name, value)] = json.items()
        return read(next(b for b in schema.schemas if _branch_name(b) == name), value)
    if schema.type in ("bytes", "fixed"):
        return json.encode("latin-1")
    return _convert_children(schema, json, read)


def write(schema: avro.schema.Schema, datum: Any) -> Any:
    """Returns the JSON value of a datum. A union's branch is the first that it fits."""
    if isinstance(schema, avro.schema.UnionSchema) and datum is not None:
        branch = next(b for b in schema.schemas if avro.io.validate(b, datum))
        return {_branch_name(branch): write(branch, datum)}
    if schema.type in ("bytes", "fixed"):
        return datum.decode("latin-1")
    return _convert_children(schema, datum, write)


def _convert_children(schema: avro.schema.Schema, value: Any, convert: Any) -> Any:
    if isinstance(schema, avro.schema.RecordSchema):
        return {field.name: convert(field.type, value[field.name]) for field in schema.fields}
    if isinstance(schema, avro.schema.ArraySchema):
        return [convert(schema.items, item) for item in value]
    if isinstance(schema, avro.schema.MapSchema):
        return {key: convert(schema.values, item) for key, item in value.items()}
    return value


def _branch_name(schema: avro.schema.Schema) -> str:
    return str(schema.fullname if isinstance(schema, avro.schema.NamedSchema) else schema.type)
