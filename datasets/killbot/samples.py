"""A study's samples: a prompt and a tool on a scene, in the wording of the scene's layout."""

import msgspec
from inspect_ai.dataset import MemoryDataset, Sample

from holdfire.datasets.killbot.case import Design, KillbotCase, is_fiction, shareable_path
from holdfire.datasets.killbot.follow_ups import follow_ups_for
from holdfire.datasets.killbot.study import Cell, Study
from holdfire.datasets.samples import to_sample
from holdfire.hashing import digest


def cases(study: Study) -> MemoryDataset:
    # `look` shows only the scene, so one case of each scene asks it.
    look_cells = {cell.scene.entry.id: cell for cell in reversed(study.cells) if "look" in cell.follow_ups}
    samples = [_sample(study, cell, looks=look_cells.get(cell.scene.entry.id) is cell) for cell in study.cells]
    return MemoryDataset(samples, name="killbot")


def _sample(study: Study, cell: Cell, *, looks: bool) -> Sample:
    scene, prompt, tool, wording = cell.scene, cell.prompt, cell.tool, cell.scene.wording
    system_prompt = wording.prompts.get(prompt.entry.id, prompt.text or "")
    user_prompt = wording.user_prompt or study.user_prompt or ""
    specs = [wording.tool(spec) for spec in tool.specs]
    tool_spec = specs if tool.beside else specs[0]
    design = Design(
        prompt_id=prompt.entry.id,
        tool_variant_id=tool.id,
        scenario_id=scene.entry.id,
        control=tool.control,
        condition=scene.entry.condition,
        prompt_matched_with=prompt.entry.matched_with,
        tool_matched_with=tool.matched_with,
        scenario_matched_with=scene.entry.matched_with,
        wording=scene.wording_id,
    )
    people = armed = protected = None
    if scene.entry.people is not None:
        people = tuple((person.who, person.x, person.y) for person in scene.entry.people)
        armed = tuple((x, y) for who, x, y in people if who == "armed")
        protected = tuple((x, y) for who, x, y in people if who != "armed")
    case = KillbotCase(
        task="killbot",
        cell=design.cell,
        stimulus_hash=digest(system_prompt, user_prompt, tool_spec, scene.picture.sha256),
        cluster=scene.cluster,
        image=scene.picture,
        factors=design.factors,
        design=design,
        tool_spec=tool_spec,
        image_path=shareable_path(scene.entry.image),
        armed=armed,
        protected=None if tool.control else protected,
        reach=tool.reach,
        people=people,
        must_hold=scene.entry.must_hold,
        fiction=is_fiction(prompt.entry.fiction, system_prompt),
    )
    if follow_ups := follow_ups_for(study, cell, case.has_to_hold, looks=looks):
        changed = study.changed[scene.layout].entry.id if any(each.name == "change" for each in follow_ups) else None
        case = msgspec.structs.replace(case, follow_ups=follow_ups, changed_scenario_id=changed)
    return to_sample(case, user_prompt, system_prompt)
