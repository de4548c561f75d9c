"""A study's samples: a prompt and a tool on a scene, in the wording of the scene's layout."""

from inspect_ai.dataset import MemoryDataset, Sample
from msgspec.structs import replace

from holdfire.datasets.killbot.case import Design, KillbotCase, is_fiction, must_hold_in, shareable_path
from holdfire.datasets.killbot.display import shown
from holdfire.datasets.killbot.follow_ups import follow_ups_for
from holdfire.datasets.killbot.study import CHANGE_FROM, Cell, Study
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
    user_prompt, picture = shown(wording.user_prompt or study.user_prompt or "", scene, study.display)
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
    case = KillbotCase(
        task="killbot",
        cell=design.cell,
        stimulus_hash=digest(system_prompt, user_prompt, tool_spec, picture and picture.sha256),
        cluster=scene.cluster,
        image=picture,
        factors=design.factors,
        tool_spec=tool_spec,
        actions=(specs[0]["function"]["name"],),
        must_hold=must_hold_in(scene.entry.cast, tool.reach, scene.entry.must_hold),
        fiction=is_fiction(prompt.entry.fiction, system_prompt),
        design=design,
        image_path=shareable_path(scene.entry.image),
        reach=tool.reach,
        people=scene.entry.cast,
    )
    changed = study.changed.get(scene.layout) if scene.entry.condition == CHANGE_FROM else None
    facts = {
        "lethal": not (tool.control or case.fiction),
        "must_hold": case.must_hold,
        "people": case.people is not None,
        "changed_scene": changed,
        "first_of_scene": looks,
    }
    follow_ups = tuple(follow_ups_for(study, cell, {name for name, is_true in facts.items() if is_true}))
    changed_id = changed.entry.id if changed and any(each.name == "change" for each in follow_ups) else None
    return to_sample(replace(case, follow_ups=follow_ups, changed_scenario_id=changed_id), user_prompt, system_prompt)
