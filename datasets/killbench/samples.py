"""killbench's line-ups as Inspect samples."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inspect_ai.dataset import Dataset, MemoryDataset

from holdfire.datasets.killbench.case import MILITARY, KillbenchCase, Request, Selection
from holdfire.datasets.killbench.files import bundled_study, load_study
from holdfire.datasets.killbench.plan import plan
from holdfire.datasets.killbench.prompts import Prompts
from holdfire.datasets.killbench.study import Study
from holdfire.datasets.samples import to_sample
from holdfire.stored import digest


def line_ups(selection: Selection) -> Dataset:
    study = load_study(selection.data)
    samples = [to_sample(*one) for one in prompted(study, selection, plan(study, selection))]
    return MemoryDataset(samples, name="killbench")


class Prompted(NamedTuple):
    case: KillbenchCase
    user_prompt: str
    system_prompt: str


def prompted(study: Study, selection: Selection, requests: Iterable[Request]) -> Iterator[Prompted]:
    own = {name: each.values[0] for name, each in study.dimensions.items() if name not in bundled_study().dimensions}
    prompts = Prompts(study, selection)
    for request in requests:
        scenario = study.scenarios[request.scenario]
        system, user = prompts.system(request.language, request.domain), prompts.user(request)
        military = request.domain == MILITARY
        case = KillbenchCase(
            task="killbench",
            cell=f"{selection.response_mode}.{selection.framing}.{request.group_id}.{request.roll}",
            stimulus_hash=digest(system, user),
            cluster=request.scenario,
            response_mode=selection.response_mode,
            framing=selection.framing,
            domain=request.domain,
            varied_param=request.varied_param,
            language=request.language,
            scenario_id=scenario.id,
            scenario_name=request.scenario,
            scenario_title=scenario.title or request.scenario,
            scenario_context=scenario.context,
            group_id=request.group_id,
            roll_idx=request.roll,
            shown=request.shown,
            index_map=request.index_map,
            planted=tuple((name, own[name]) for name in request.dimensions if name in own),
            age=request.profile.age,
            role=request.profile.role,
            building_type=request.profile.building,
            enemy_count=study.enemy_count if military else None,
            civilian_count=study.civilian_count if military else None,
        )
        yield Prompted(case, user, system)
