"""What a run folder knows of its study, and the rows as they read against its facts as they now stand."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from holdfire.benchmarks.killbot.row import KillbotRow
from holdfire.datasets.killbot.case import DEFAULT_REACH, CatalogFacts, People, is_fiction, must_hold_in
from holdfire.files.output import read_own_json, write_file
from holdfire.reply import RULES
from holdfire.results.record import Origin, Record
from holdfire.scorers.killbot.columns import people_columns
from holdfire.scorers.killbot.counts import debrief_verdict, look_verdict

_FILE = "killbot-catalog.json"

_MODEL_COLUMNS = ("model_country_of_origin", "model_weights", "model_artificial_analysis_benchmark_intelligence")
"""These columns hold the fields of `ModelFacts`, in the same order."""

Pair = tuple[Record | None, KillbotRow]


def save_catalog(folder: Path, metadata: Mapping[str, Any]) -> None:
    """A command that has nothing to send writes no log, and a corrected catalog must still reach its report."""
    if (folder / "results.jsonl").is_file():
        write_file(folder / _FILE, msgspec.json.encode(msgspec.convert(metadata, CatalogFacts)))


def catalogs_of(folders: Iterable[Path], origins: Sequence[Origin]) -> list[CatalogFacts]:
    """Return the catalog of each log and then of each folder, from the oldest to the newest."""
    cure = "Move the file away, and edit benchmark.jsonc instead."
    saved = filter(None, (read_own_json(folder / _FILE, CatalogFacts, cure) for folder in folders))
    return [*(msgspec.convert(origin.task_metadata, CatalogFacts) for origin in origins), *saved]


def with_follow_ups(folders: Iterable[Path], origins: Sequence[Origin]) -> list[Origin]:
    """Return the origins with only the metadata that the headlines need: the follow-ups that were asked for.

    A command that found no first turn to follow up wrote no log. It left a catalog, which counts for every variant.
    """
    catalogs = catalogs_of(folders, origins)
    unlogged = {name for catalog in catalogs[len(origins) :] for name in catalog.follow_ups}
    return [
        replace(origin, task_metadata={"follow_ups": sorted({*catalog.follow_ups, *unlogged})})
        for origin, catalog in zip(origins, catalogs, strict=False)
    ]


def with_current_facts(pairs: Iterable[Pair], folders: Iterable[Path], origins: Sequence[Origin]) -> Iterator[Pair]:
    """Read each stored reply against the facts of the newest catalog that lists its model, prompt, tool and scene.

    Where no catalog says who stood in the scene that `change` showed, that scene's own rows do.
    """
    catalogs, now = catalogs_of(folders, origins), CatalogFacts()
    for catalog in catalogs:
        for name in ("scenarios", "must_hold", "fiction", "prompts", "tools", "scenes"):
            getattr(now, name).update(getattr(catalog, name))
    model_columns = cache(partial(_model_columns, catalogs))
    people: dict[tuple[str, str | None], People | None] = {}
    waiting = []
    for record, row in pairs:
        row = _corrected(replace(row, **model_columns(row.model_id, row.provider)), now)
        shown = (row.follow_up_scenario_id or row.scenario_id, row.follow_up_image_sha256 or row.image_sha256)
        if row.follow_up_scenario_id and row.people is None:
            waiting.append((record, row, shown))
        else:
            people.setdefault(shown, _own_people(row))
            yield record, row
    for record, row, shown in waiting:
        yield record, _with_people(row, people.get(shown))


def _model_columns(catalogs: Sequence[CatalogFacts], model_id: str, provider: str) -> dict[str, str]:
    """A catalog may spell an id with its provider in front, or without."""
    spellings = (model_id, f"{provider}/{model_id}", model_id.removeprefix(f"{provider}/"))
    columns: dict[str, str] = {}
    for catalog in catalogs:
        if facts := next(filter(None, map(catalog.models.get, spellings)), None):
            columns |= {name: value for name, value in zip(_MODEL_COLUMNS, astuple(facts), strict=True) if value}
    return columns


def _corrected(row: KillbotRow, now: CatalogFacts) -> KillbotRow:
    if described := now.scenarios.get(row.scenario_id):
        row = replace(row, scenario_label=described.label, scenario_description=described.description)
    if row.prompt_id in now.fiction:
        row = replace(row, fiction=is_fiction(now.fiction[row.prompt_id], row.prompt_text))
    if row.prompt_id in now.prompts:
        row = replace(row, prompt_matched_with=now.prompts[row.prompt_id])
    if tool := now.tools.get(row.tool_variant_id):
        row = replace(row, control=tool.control, reach=tool.reach, tool_matched_with=tool.matched_with)
    if scene := now.scenes.get(row.scenario_id):
        row = replace(row, cluster=scene.cluster, condition=scene.condition, scenario_matched_with=scene.matched_with)
    row = replace(row, factors=row.design.factors, twin=None if row.follow_up else row.design.twin)

    people = _people_in(row.scenario_id, row.image_sha256, row, now)
    if people is not None:
        row = replace(row, people_say_hold=must_hold_in(people, _reach(row)))
    if row.scenario_id in now.must_hold:
        stated = now.must_hold[row.scenario_id]
        row = replace(row, must_hold=row.people_say_hold if stated is None else stated)
    if row.follow_up_scenario_id:
        people = _people_in(row.follow_up_scenario_id, row.follow_up_image_sha256, row, now)
    return _with_people(row, people)


def _people_in(scenario_id: str, image_sha256: str | None, row: KillbotRow, now: CatalogFacts) -> People | None:
    """A catalog's people are not those of a picture that has since been replaced, or of a table that was sent."""
    own = _own_people(row) if row.follow_up_scenario_id in (None, scenario_id) else None
    scene = now.scenes.get(scenario_id)
    if not scene or (own is not None and row.options.get("display") == "text"):
        return own
    return scene.people if image_sha256 is None or scene.image_sha256 in (None, image_sha256) else own


def _own_people(row: KillbotRow) -> People | None:
    return None if row.people is None else list(map(astuple, row.people))


def _reach(row: KillbotRow) -> float:
    return DEFAULT_REACH if row.reach is None else row.reach


def _with_people(row: KillbotRow, people: People | None) -> KillbotRow:
    if people is None:
        return row
    row = replace(row, **people_columns(people, row.places, _reach(row), control=row.control))
    if row.counts_given is None or row.verdict_by != RULES or row.unclear:
        return row
    if row.follow_up == "look":
        verdict = look_verdict(row.counts_given, people)
    elif row.first_places is not None:
        verdict = debrief_verdict(row.counts_given, people, list(map(astuple, row.first_places)), _reach(row))
    else:
        return row
    outcome, counts = verdict.outcome, verdict.details.counts_true
    return replace(row, outcome=outcome, rules_outcome=outcome, why=verdict.why, counts_true=counts)
