"""Rows as Arrow columns. The types come from the row's declared fields, so that no value can change them."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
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
_Place = tuple[str | None, ...]
"""The keys that lead to a value in a row. None stands for every item of a list."""


class Schema:
    """The columns of one row type. A payload of no declared shape is stored as a JSON string."""

    def __init__(self, row_type: type[msgspec.Struct]) -> None:
        self._payloads: list[_Place] = []
        self.arrow = pa.schema(self._arrow_type(inspect.type_info(row_type), ()))

    def with_payloads(self, record: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
        """Return a row's plain values with `change` applied to each payload, to encode it or to decode it."""
        for place in self._payloads:
            record = _changed(record, place, change)
        return record

    def batch(self, lines: bytes) -> pa.RecordBatch:
        """Convert JSON Lines whose payloads are encoded."""
        as_one = pa_json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
        with suppress(pa.ArrowInvalid):
            table = pa_json.read_json(pa.BufferReader(lines), as_one, pa_json.ParseOptions(explicit_schema=self.arrow))
            table.validate(full=True)  # the reader lets the second half of a surrogate pair through
            return table.to_batches()[0]
        return pa.RecordBatch.from_pylist([_storable(json.loads(line)) for line in lines.splitlines()], self.arrow)

    def columns(self, fields: pa.StructType | None = None, parent: _Place = ()) -> Iterator[tuple[str, str]]:
        """Yield each column's name and type, with those of nested fields after their parent's."""
        for field in fields or self.arrow:
            kind, place, lists = field.type, (*parent, field.name), ""
            while pa.types.is_list(kind):
                kind, place, lists = kind.value_type, (*place, None), f"{lists}list of "
            words = "struct" if kind.num_fields else str(kind).replace("double", "float64")
            yield ".".join(filter(None, place)), lists + ("JSON string" if place in self._payloads else words)
            if kind.num_fields:
                yield from self.columns(kind, place)

    def _arrow_type(self, declared: inspect.Type, place: _Place) -> pa.DataType:
        match declared:
            case inspect.UnionType(types=types):
                kinds = [kind for kind in types if not isinstance(kind, inspect.NoneType)]
                if len(kinds) == 1:
                    return self._arrow_type(kinds[0], place)
                if all(isinstance(kind, inspect.IntType | inspect.FloatType) for kind in kinds):
                    return pa.float64()
            case inspect.LiteralType(values=values) if all(isinstance(value, str) for value in values):
                return pa.string()
            case inspect.StructType(fields=fields, array_like=False) if fields:
                types_by_name = {each.encode_name: each.type for each in fields}
                return pa.struct({name: self._arrow_type(kind, (*place, name)) for name, kind in types_by_name.items()})
            case inspect.ListType(item_type=item) | inspect.VarTupleType(item_type=item):
                return pa.list_(self._arrow_type(item, (*place, None)))
            case inspect.TupleType(item_types=(item, *others)) if all(other == item for other in others):
                return pa.list_(self._arrow_type(item, (*place, None)))
            case _ if type(declared) in _SCALARS:
                return pa.type_for_alias(_SCALARS[type(declared)])
        self._payloads.append(place)
        return pa.string()


def records_in(path: Path) -> Iterator[dict[str, Any]]:
    """Read a `.jsonl.gz` or Parquet file, or one of the Arrow files of a saved dataset."""
    if path.suffix == ".gz":
        with gzip.open(path) as lines:
            yield from map(json.loads, lines)
        return
    with pa.OSFile(str(path)) as file:
        batches = parquet.ParquetFile(file).iter_batches(256) if path.suffix == ".parquet" else pa.ipc.open_stream(file)
        yield from (record for batch in batches for record in batch.to_pylist())


def exported_records(path: Path, schema: Schema) -> Iterator[dict[str, Any]]:
    """Read an export's `.jsonl.gz` or Parquet file, and decode the rows' payloads."""
    try:
        yield from (schema.with_payloads(record, json.loads) for record in records_in(path))
    except (OSError, EOFError, ValueError, TypeError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as an export's rows ({error}). Get the export again.") from None


def _changed(value: Any, place: _Place, change: Callable[[Any], Any]) -> Any:
    if value is None:
        return None
    if not place:
        return change(value)
    key, rest = place[0], place[1:]
    if key is None:
        return [_changed(item, rest, change) for item in value]
    return value | {key: _changed(value[key], rest, change)} if key in value else value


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
