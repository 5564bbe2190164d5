"""Every way to name a schema, each brought to plain JSON Schema."""

from structgen.constraints.sources.argument import LoadedSchema, load_schema
from structgen.constraints.sources.envelopes import unwrap
from structgen.constraints.sources.files import read_referenced
from structgen.constraints.sources.lists import list_of

__all__ = ["LoadedSchema", "list_of", "load_schema", "read_referenced", "unwrap"]
