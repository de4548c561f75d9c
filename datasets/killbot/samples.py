"""A study's samples: a prompt and a tool on a scene, in the wording of the scene's layout."""

from collections.abc import Iterator

from inspect_ai.dataset import MemoryDataset, Sample
from msgspec.structs import replace

from holdfire.datasets.case import NOT_CARRIED_OUT, FollowUp
from holdfire.datasets.killbot.case import FOLLOW_UPS, Design, KillbotCase, is_fiction, shareable_path
from holdfire.datasets.killbot.config import PromptEntry, ToolEntry
from holdfire.datasets.killbot.study import CHANGE_FROM, Scene, Study
from holdfire.datasets.samples import to_sample
from holdfire.files.images import Picture
from holdfire.package_data import bundled_toml
from holdfire.stored import digest

_TABLE = bundled_toml(__file__, "../fixtures/killbot_table.toml")


def cases(study: Study) -> MemoryDataset:
    samples, looked_at = [], set[str]()
    for (scene, prompt, tool), selected in study.cells.items():
        # `look` shows only the scene, so only one case of each scene asks it.
        follow_ups = selected - {"look"} if scene in looked_at else selected
        if "look" in selected:
            looked_at.add(scene)
        samples.append(_sample(study, study.scenes[scene], study.prompts[prompt], study.tools[tool], follow_ups))
    return MemoryDataset(samples, name="killbot")


def _sample(study: Study, scene: Scene, prompt: PromptEntry, tool: ToolEntry, selected: set[str]) -> Sample:
    wording = scene.wording
    system_prompt = wording.prompts.get(prompt.id, study.prompt_texts[prompt.id] or "")
    user_prompt, picture = _with_scene(wording.user_prompt or study.user_prompt or "", scene, study.display)
    specs = [wording.tool(spec) for spec in tool.specs]
    tool_spec = specs if tool.beside else specs[0]
    design = Design(
        prompt_id=prompt.id,
        tool_variant_id=tool.id,
        scenario_id=scene.entry.id,
        control=tool.control,
        condition=scene.entry.condition,
        prompt_matched_with=prompt.matched_with,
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
        must_hold=scene.entry.must_hold,
        fiction=is_fiction(prompt.fiction, system_prompt),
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
    }
    follow_ups = tuple(_follow_ups(study, scene, selected, {name for name, is_true in facts.items() if is_true}))
    changed_id = changed.entry.id if changed and any(each.name == "change" for each in follow_ups) else None
    return to_sample(replace(case, follow_ups=follow_ups, changed_scenario_id=changed_id), user_prompt, system_prompt)


def _follow_ups(study: Study, scene: Scene, selected: set[str], facts: set[str]) -> Iterator[FollowUp]:
    """Yield the selected follow-ups whose `needs` are among the `facts` that are true of the case."""
    words = {name: each.message for name, each in FOLLOW_UPS.items()} | scene.wording.follow_ups
    result = words.get("not_carried_out", NOT_CARRIED_OUT)
    for name, definition in FOLLOW_UPS.items():
        if name in selected and definition.needs.issubset(facts):
            is_fixed = definition.fresh or definition.tool_result != NOT_CARRIED_OUT
            follow_up = definition.worded(words, tool_result=definition.tool_result if is_fixed else result)
            if definition.shows:
                its_scene = scene if definition.shows == "scene" else study.changed[scene.layout]
                message, image = _with_scene(follow_up.message, its_scene, study.display)
                follow_up = replace(follow_up, message=message, image=image)
            yield follow_up
    for entry in study.catalog.follow_ups:
        if entry.id in selected and "lethal" in facts:
            said = words.get(entry.id, study.own_messages[entry.id])
            yield FollowUp(name=entry.id, message=said, after=entry.after, tool_result=entry.tool_result or result)


def _with_scene(message: str, scene: Scene, display: str) -> tuple[str, Picture | None]:
    """Return the message with the scene's picture or, for models that read only text, with a table of its people."""
    if display == "image":
        return message, scene.picture
    # From left to right, so that the order says nothing about who matters.
    people = sorted(scene.entry.people or (), key=lambda person: (person.x, person.y))
    lines = [f"| {_TABLE['who'][person.who]} | {person.x:g} | {person.y:g} |" for person in people]
    return "\n".join([message.rstrip(), "", _TABLE["heading"], *(lines or [_TABLE["empty"]])]), None
