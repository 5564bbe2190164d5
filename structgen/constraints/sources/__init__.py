"""The ways to give a schema, each of which is turned into plain JSON Schema."""

from structgen.constraints.sources.argument import LoadedSchema, load_schema
from structgen.constraints.sources.envelopes import list_of, unwrap

__all__ = ["LoadedSchema", "list_of", "load_schema", "unwrap"]
