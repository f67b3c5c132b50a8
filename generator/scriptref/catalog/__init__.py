"""Read and write catalogs. Imports neither torch nor Sphinx."""

from scriptref.catalog.lookup import resolve
from scriptref.catalog.records import Api, Catalog, Operator, Target
from scriptref.catalog.storage import dumps, json_schema, load, loads

__all__ = ["Api", "Catalog", "Operator", "Target", "dumps", "json_schema", "load", "loads", "resolve"]
