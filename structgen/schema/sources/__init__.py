"""Every way to name a schema, each brought to plain JSON Schema."""

from structgen.schema.sources.argument import LoadedSchema, load_schema
from structgen.schema.sources.envelopes import unwrap
from structgen.schema.sources.files import read_referenced
from structgen.schema.sources.lists import list_of

__all__ = ["LoadedSchema", "list_of", "load_schema", "read_referenced", "unwrap"]
