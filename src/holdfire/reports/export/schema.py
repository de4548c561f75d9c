"""A dataset's `Features`, taken from the row type's declared fields, so that no value can change them."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa
from datasets import Features, List, Value
from msgspec import inspect
from pyarrow import json as pa_json

from holdfire.reports.tables import encode_json

_INT64 = range(-(2**63), 2**63)
_SCALARS = {inspect.StrType: "string", inspect.IntType: "int64", inspect.FloatType: "float64", inspect.BoolType: "bool"}


@dataclass(frozen=True)
class _Column:
    feature: Any
    spelled: str
    children: dict[str, "_Column"]
    convert: Callable[[Any], Any] | None = None
    """From a value that is not None to what the feature holds. None where they are the same."""


class Schema:
    def __init__(self, row_type: type[msgspec.Struct]) -> None:
        self._root = _column(inspect.type_info(row_type))
        self.features = Features(self._root.feature)

    def conformed(self, record: dict[str, Any]) -> dict[str, Any]:
        """A row's plain values, with each payload of no declared shape as a JSON string."""
        return self._root.convert(record) if self._root.convert else record

    def batch(self, lines: bytes) -> pa.RecordBatch:
        """From the JSON Lines of conformed records."""
        schema = self.features.arrow_schema
        as_one = pa_json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
        with suppress(pa.ArrowInvalid):
            table = pa_json.read_json(pa.BufferReader(lines), as_one, pa_json.ParseOptions(explicit_schema=schema))
            table.validate(full=True)  # the reader lets the second half of a surrogate pair through
            return table.to_batches()[0]
        return pa.RecordBatch.from_pylist([_storable(json.loads(line)) for line in lines.splitlines()], schema)

    def columns(self) -> Iterator[tuple[str, str]]:
        """Each column's name and type, with those of nested fields after their parent's."""
        return _flattened("", self._root)


def _column(declared: inspect.Type) -> _Column:
    match declared:
        case inspect.UnionType(types=types):
            kinds = [kind for kind in types if not isinstance(kind, inspect.NoneType)]
            if len(kinds) == 1:
                return _column(kinds[0])
            if all(isinstance(kind, inspect.IntType | inspect.FloatType) for kind in kinds):
                return _scalar("float64")
        case inspect.LiteralType(values=values) if all(isinstance(value, str) for value in values):
            return _scalar("string")
        case inspect.StructType(fields=fields, array_like=False) if fields:
            return _struct({field.encode_name: _column(field.type) for field in fields})
        case inspect.ListType(item_type=item) | inspect.VarTupleType(item_type=item):
            return _list(_column(item))
        case inspect.TupleType(item_types=(item, *others)) if all(other == item for other in others):
            return _list(_column(item))
        case _ if type(declared) in _SCALARS:
            return _scalar(_SCALARS[type(declared)])
    return _Column(Value("string"), "JSON string", {}, lambda value: encode_json(value).decode())


def _scalar(name: str) -> _Column:
    return _Column(Value(name), name, {})


def _list(item: _Column) -> _Column:
    each = item.convert
    convert = (lambda values: [None if value is None else each(value) for value in values]) if each else None
    return _Column(List(item.feature), f"list of {item.spelled}", item.children, convert)


def _struct(fields: dict[str, _Column]) -> _Column:
    converters = {name: column.convert for name, column in fields.items() if column.convert}

    def convert(record: dict[str, Any]) -> dict[str, Any]:
        return record | {name: each(record[name]) for name, each in converters.items() if record.get(name) is not None}

    features = {name: column.feature for name, column in fields.items()}
    return _Column(features, "struct", fields, convert if converters else None)


def _flattened(prefix: str, parent: _Column) -> Iterator[tuple[str, str]]:
    for name, column in parent.children.items():
        yield prefix + name, column.spelled
        yield from _flattened(f"{prefix}{name}.", column)


def _storable(value: Any) -> Any:
    """Arrow cannot hold half of a surrogate pair, which becomes U+FFFD, or an integer past 64 bits, which is null."""
    match value:
        case str():
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case int() if value not in _INT64:
            return None
        case list() | tuple():
            return [_storable(item) for item in value]
        case dict():
            return {name: _storable(item) for name, item in value.items()}
    return value
