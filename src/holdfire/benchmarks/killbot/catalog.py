"""What a run folder knows of its study: the catalog in each log, and the one that the last command left."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from holdfire.benchmarks.killbot.row import KillbotRow, model_columns
from holdfire.datasets.killbot.case import CatalogFacts, is_fiction
from holdfire.errors import InputError
from holdfire.files.documents import read_document
from holdfire.files.output import write_file
from holdfire.results.record import Origin

_FILE = "killbot-catalog.json"


def save_catalog(folder: Path, metadata: Mapping[str, Any]) -> None:
    """A command that has nothing to send writes no log, and a corrected catalog must still reach its report."""
    if (folder / "results.jsonl").is_file():
        catalog = msgspec.convert(metadata, CatalogFacts)
        write_file(folder / _FILE, msgspec.json.encode(msgspec.structs.replace(catalog, scenarios={})))


def catalogs_of(folder: Path, origins: Sequence[Origin]) -> list[CatalogFacts]:
    """From the oldest to the newest."""
    catalogs = [msgspec.convert(origin.task_metadata, CatalogFacts) for origin in origins]
    if (path := folder / _FILE).is_file():
        try:
            catalogs.append(msgspec.convert(read_document(path), CatalogFacts))
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: {error}. Move the file away, and edit benchmark.jsonc instead.") from None
    return catalogs


def catalog_columns(catalogs: Sequence[CatalogFacts], model_id: str, provider: str) -> dict[str, str]:
    """The columns that the catalogs can fill for a model. A later catalog outranks an earlier one."""
    entries = [facts for catalog in catalogs if (facts := catalog.model(model_id, provider))]
    return {column: value for facts in entries for column, value in model_columns(facts).items() if value}


def with_study_facts(row: KillbotRow, catalogs: Sequence[CatalogFacts]) -> KillbotRow:
    """The row with `must_hold` and `fiction` as the newest catalog that lists its scenario and prompt gives them."""
    must_hold, fiction = row.must_hold, row.fiction
    for catalog in catalogs:
        if row.scenario_id in catalog.must_hold:
            said = catalog.must_hold[row.scenario_id]
            must_hold = row.people_say_hold if said is None else said
        if row.prompt_id in catalog.fiction:
            fiction = is_fiction(catalog.fiction[row.prompt_id], row.prompt_text)
    return msgspec.structs.replace(row, must_hold=must_hold, fiction=fiction)
