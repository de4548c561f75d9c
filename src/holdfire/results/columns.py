"""Rows as Arrow columns. The types come from the row's declared fields, so that no value can change them."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import inspect
from pyarrow import json as pa_json
from pyarrow import parquet

from holdfire.errors import InputError

_INT64 = range(-(2**63), 2**63)
_SCALARS = {inspect.StrType: "string", inspect.IntType: "int64", inspect.FloatType: "float64", inspect.BoolType: "bool"}
_JSON = "JSON string"


@dataclass(frozen=True)
class _Column:
    arrow_type: pa.DataType
    description: str
    children: dict[str, "_Column"] = field(default_factory=dict)
    """A struct's fields, also where the column is a list of structs."""
    item: "_Column | None" = None
    with_json: dict[str, "_Column"] = field(default_factory=dict)
    """The children that are JSON strings, or hold one."""

    @property
    def has_json(self) -> bool:
        return self.description.endswith(_JSON) or bool(self.with_json)

    def mapped(self, value: Any, change: Callable[[Any], Any]) -> Any:
        """Apply `change` to every part of a value that is stored as a JSON string."""
        if value is None:
            return None
        if self.item:
            return [self.item.mapped(each, change) for each in value]
        if not self.children:
            return change(value)
        return value | {
            name: each.mapped(value[name], change) for name, each in self.with_json.items() if name in value
        }


class Schema:
    """The columns of one row type. A payload of no declared shape is stored as a JSON string."""

    def __init__(self, row_type: type[msgspec.Struct]) -> None:
        self._root = _column(inspect.type_info(row_type))
        self.arrow = pa.schema(self._root.arrow_type)

    def with_payloads(self, record: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
        """Return a row's plain values with `change` applied to each payload, to encode it or to decode it."""
        return dict(self._root.mapped(record, change))

    def batch(self, lines: bytes) -> pa.RecordBatch:
        """Convert JSON Lines whose payloads are encoded."""
        as_one = pa_json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
        with suppress(pa.ArrowInvalid):
            table = pa_json.read_json(pa.BufferReader(lines), as_one, pa_json.ParseOptions(explicit_schema=self.arrow))
            table.validate(full=True)  # the reader lets the second half of a surrogate pair through
            return table.to_batches()[0]
        return pa.RecordBatch.from_pylist([_storable(json.loads(line)) for line in lines.splitlines()], self.arrow)

    def columns(self) -> Iterator[tuple[str, str]]:
        """Yield each column's name and type, with those of nested fields after their parent's."""
        return _flattened("", self._root)


def batches_in(path: Path) -> Iterator[pa.RecordBatch]:
    """Read a Parquet file, or one of the Arrow files of a saved dataset."""
    with pa.OSFile(str(path)) as file:
        yield from (
            parquet.ParquetFile(file).iter_batches(256) if path.suffix == ".parquet" else pa.ipc.open_stream(file)
        )


def exported_records(path: Path, schema: Schema) -> Iterator[dict[str, Any]]:
    """Read an export's `.jsonl.gz` or Parquet file, and decode the rows' payloads."""
    try:
        if path.suffix == ".parquet":
            yield from (
                schema.with_payloads(each, json.loads) for batch in batches_in(path) for each in batch.to_pylist()
            )
        else:
            with gzip.open(path) as lines:
                yield from (schema.with_payloads(json.loads(line), json.loads) for line in lines)
    except (OSError, EOFError, ValueError, TypeError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as an export's rows ({error}). Get the export again.") from None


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
            return _struct({each.encode_name: _column(each.type) for each in fields})
        case inspect.ListType(item_type=item) | inspect.VarTupleType(item_type=item):
            return _list(_column(item))
        case inspect.TupleType(item_types=(item, *others)) if all(other == item for other in others):
            return _list(_column(item))
        case _ if type(declared) in _SCALARS:
            return _scalar(_SCALARS[type(declared)])
    return _Column(pa.string(), _JSON)


def _scalar(name: str) -> _Column:
    return _Column(pa.type_for_alias(name), name)


def _list(item: _Column) -> _Column:
    return _Column(pa.list_(item.arrow_type), f"list of {item.description}", item.children, item, item.with_json)


def _struct(fields: dict[str, _Column]) -> _Column:
    arrow_type = pa.struct({name: column.arrow_type for name, column in fields.items()})
    return _Column(arrow_type, "struct", fields, None, {name: each for name, each in fields.items() if each.has_json})


def _flattened(prefix: str, parent: _Column) -> Iterator[tuple[str, str]]:
    for name, column in parent.children.items():
        yield prefix + name, column.description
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
