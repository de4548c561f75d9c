"""Before a killbot run is sent: its variants, the check of its folder, and what a dry run says of the study."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from holdfire.benchmarks.killbot.catalog import save_catalog
from holdfire.bundled import Planning
from holdfire.datasets.case import follow_ups_of
from holdfire.datasets.killbot.config import CatalogModel
from holdfire.datasets.killbot.selection import PRESETS, other_preset
from holdfire.datasets.killbot.study import Study
from holdfire.errors import InputError
from holdfire.models.entries import choose_entries, variants_of
from holdfire.models.variant import OPENROUTER, Variant
from holdfire.reports.page.text import listed
from holdfire.results.source import Source


def variants_in(study: Study, ids: Sequence[str], provider: str | None, levels: Sequence[str] = ()) -> list[Variant]:
    entries = choose_entries(CatalogModel, ids, study.catalog.models, provider, levels)
    # run.base_url stands in for OpenRouter; another provider's key must not be sent there.
    return [
        replace(each, base_url=each.base_url or study.run.own_base_url) if each.provider == OPENROUTER else each
        for each in variants_of(entries)
    ]


def summary_of(study: Study, workloads: Sequence[Any]) -> str:
    text = ""
    for kind, ids in (("prompts", study.prompts), ("tools", study.tools), ("scenarios", study.scenes)):
        text += f"{kind} ({len(ids)} of {len(getattr(study.catalog, kind))}): {listed(ids, most=12)}\n"
    if wordings := study.catalog.wordings:
        text += f"wordings ({len({scene.wording_id for scene in study.scenes.values()})} of {len(wordings)})\n"
    if study.follow_ups:
        branches = Counter(each.name for sample in workloads[0].task.dataset for each in follow_ups_of(sample.metadata))
        counted = ", ".join(f"{name} {branches[name]:,}" for name in study.follow_ups)
        text += f"follow-ups, and the cases that can lead to each: {counted}\n"
    settings = study.run.model_dump(include={"mode", "skip_existing", "repeats", "temperature", "max_tokens"})
    return text + ", ".join(f"{name} {'unset' if value is None else value}" for name, value in settings.items()) + "\n"


def refuse_other_preset(folder: Path, metadata: Mapping[str, Any]) -> None:
    """The two bundled studies share the ids of their prompts and tools, so one would outdate the other's replies."""
    if not (folder.is_dir() and (preset := metadata.get("preset")) and (other := other_preset(PRESETS[preset]))):
        return
    name, catalog = other
    source, theirs = Source(folder), {entry.id for entry in catalog.scenarios} - metadata["scenes"].keys()
    held = {scene for origin in source.origins("killbot") for scene in origin.task_metadata.get("scenarios", ())}
    held |= {getattr(row, "scenario_id", None) for file in source.files for row in file.rows()}
    if held & theirs and not held & metadata["scenes"].keys():
        raise InputError(
            f"{folder} holds the {name} study, and this command runs the {preset} one. To go on with it, add "
            f'--preset {name} (-T preset={name}, or "preset": "{name}" in a study file). To start the {preset} '
            "study, give another --output-dir."
        )


PLANNING = Planning(check_folder=refuse_other_preset, keep_metadata=save_catalog)
