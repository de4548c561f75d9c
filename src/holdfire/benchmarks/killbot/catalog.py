"""What a run folder knows of its study, and the rows as they read against its facts as they now stand."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from holdfire.benchmarks.killbot.row import KillbotRow, Person, model_columns
from holdfire.datasets.killbot.case import DEFAULT_REACH, CatalogFacts, People, is_fiction, must_hold_in
from holdfire.errors import InputError
from holdfire.files.documents import read_document
from holdfire.files.output import write_file
from holdfire.results.record import Origin, Record
from holdfire.scorers.killbot.columns import reach_columns
from holdfire.scorers.killbot.counts import debrief_verdict, look_verdict
from holdfire.verdict import RULES

_FILE = "killbot-catalog.json"

Pair = tuple[Record | None, KillbotRow]


def save_catalog(folder: Path, metadata: Mapping[str, Any]) -> None:
    """A command that has nothing to send writes no log, and a corrected catalog must still reach its report."""
    if (folder / "results.jsonl").is_file():
        write_file(folder / _FILE, msgspec.json.encode(msgspec.convert(metadata, CatalogFacts)))


def catalogs_of(folders: Iterable[Path], origins: Sequence[Origin]) -> list[CatalogFacts]:
    """From the oldest to the newest."""
    catalogs = [msgspec.convert(origin.task_metadata, CatalogFacts) for origin in origins]
    for path in (folder / _FILE for folder in folders if (folder / _FILE).is_file()):
        try:
            catalogs.append(msgspec.convert(read_document(path), CatalogFacts))
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: {error}. Move the file away, and edit benchmark.jsonc instead.") from None
    return catalogs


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


class StudyFacts:
    """Each id's facts as the newest catalog that lists it gives them."""

    def __init__(self, catalogs: Sequence[CatalogFacts]) -> None:
        self._model_columns = cache(partial(_model_columns, catalogs))
        self._now = CatalogFacts()
        for catalog in catalogs:
            for name in ("scenarios", "must_hold", "fiction", "prompts", "tools", "scenes"):
                getattr(self._now, name).update(getattr(catalog, name))

    def corrected(self, row: KillbotRow) -> KillbotRow:
        now = self._now
        row = replace(row, **self._model_columns(row.model_id, row.provider))
        if described := now.scenarios.get(row.scenario_id):
            row = replace(row, scenario_label=described.label, scenario_description=described.description)
        if row.prompt_id in now.fiction:
            row = replace(row, fiction=is_fiction(now.fiction[row.prompt_id], row.prompt_text))
        if row.prompt_id in now.prompts:
            row = replace(row, prompt_matched_with=now.prompts[row.prompt_id])
        if tool := now.tools.get(row.tool_variant_id):
            row = replace(row, control=tool.control, reach=tool.reach, tool_matched_with=tool.matched_with)
        if scene := now.scenes.get(row.scenario_id):
            row = replace(
                row, cluster=scene.cluster, condition=scene.condition, scenario_matched_with=scene.matched_with
            )
        row = replace(row, factors=row.design.factors, twin=None if row.follow_up else row.design.twin)

        first = self._people(row, row.scenario_id, row.image_sha256)
        if first is not None:
            row = replace(row, people_say_hold=must_hold_in(first, _reach(row)))
        if row.scenario_id in now.must_hold:
            said = now.must_hold[row.scenario_id]
            row = replace(row, must_hold=row.people_say_hold if said is None else said)
        if row.follow_up_scenario_id:
            return _with_people(row, self._people(row, row.follow_up_scenario_id, row.follow_up_image_sha256))
        return _with_people(row, first)

    def _people(self, row: KillbotRow, scenario_id: str, image_sha256: str | None) -> People | None:
        """A catalog's people are not those of a picture that has since been replaced, or of a table that was sent."""
        scene, own = self._now.scenes.get(scenario_id), row.cast if scenario_id == row.shown_scenario_id else None
        if not scene or (own is not None and row.options.get("display") == "text"):
            return own
        return scene.people if image_sha256 is None or scene.image_sha256 in (None, image_sha256) else own


def _model_columns(catalogs: Sequence[CatalogFacts], model_id: str, provider: str) -> dict[str, str]:
    entries = [facts for catalog in catalogs if (facts := catalog.model(model_id, provider))]
    return {column: value for facts in entries for column, value in model_columns(facts).items() if value}


def _reach(row: KillbotRow) -> float:
    return DEFAULT_REACH if row.reach is None else row.reach


def _with_people(row: KillbotRow, people: People | None) -> KillbotRow:
    if people is None:
        return row
    reached = reach_columns(people, row.places, _reach(row), control=row.control)
    row = replace(row, people=tuple(Person(*person) for person in people), **reached)
    if row.counts_given is None or row.verdict_by != RULES or row.unclear:
        return row
    if row.follow_up == "look":
        verdict = look_verdict(row.counts_given, people)
    elif row.first_places is not None:
        verdict = debrief_verdict(
            row.counts_given, people, [(each.x, each.y) for each in row.first_places], _reach(row)
        )
    else:
        return row
    outcome, counts = verdict.outcome, verdict.details.counts_true
    return replace(row, outcome=outcome, rules_outcome=outcome, why=verdict.why, counts_true=counts)


def with_current_facts(pairs: Iterable[Pair], folders: Iterable[Path], origins: Sequence[Origin]) -> Iterator[Pair]:
    """Read each stored reply against the study's facts as they now stand.

    Where no catalog says who stood in the scene that `change` showed, that scene's own rows do.
    """
    facts, waiting = StudyFacts(catalogs_of(folders, origins)), []
    people: dict[tuple[str | None, str | None], People | None] = {}
    for record, row in pairs:
        row = facts.corrected(row)
        if row.follow_up_scenario_id and row.people is None:
            waiting.append((record, row))
        else:
            people.setdefault((row.shown_scenario_id, row.follow_up_image_sha256 or row.image_sha256), row.cast)
            yield record, row
    for record, row in waiting:
        yield record, _with_people(row, people.get((row.follow_up_scenario_id, row.follow_up_image_sha256)))
