"""What killbot checks and saves before a run is sent."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from holdfire.benchmarks.killbot.catalog import save_catalog
from holdfire.bundled import Planning
from holdfire.datasets.killbot.selection import PRESETS, other_preset
from holdfire.errors import InputError
from holdfire.results.source import Source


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
