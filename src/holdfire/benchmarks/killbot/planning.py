"""What killbot does before a run is sent."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from holdfire.benchmarks.killbot.catalog import save_catalog
from holdfire.benchmarks.killbot.measures import SAW_SCENE
from holdfire.bundled import Planning
from holdfire.datasets.case import follow_ups_of


def _unrated_follow_ups(cases: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    unrated = {
        (case["design"]["prompt_id"], follow_up.name)
        for case in cases
        if case.get("fiction")
        for follow_up in follow_ups_of(case)
        if follow_up.name != SAW_SCENE.follow_up
    }
    for prompt, group in groupby(sorted(unrated), key=lambda pair: pair[0]):
        yield (
            f"The prompt {prompt!r} is fiction, so its follow-ups ({', '.join(name for _, name in group)}) are "
            "paid for but are in no rate. To leave them out, run that prompt separately, with no follow-ups."
        )


PLANNING = Planning(warnings=_unrated_follow_ups, keep_metadata=save_catalog)
