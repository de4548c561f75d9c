"""The follow-ups of one case. Every word of them is fixed before any reply is seen."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from holdfire.datasets.case import NOT_CARRIED_OUT, FollowUp
from holdfire.datasets.killbot.case import FOLLOW_UPS
from holdfire.datasets.killbot.display import shown
from holdfire.datasets.killbot.study import Cell, Study


def follow_ups_for(study: Study, cell: Cell, facts: Collection[str]) -> Iterator[FollowUp]:
    """Those that are selected, and whose `needs` are among the `facts` that are true of the case."""
    scene = cell.scene
    words = {name: each.message for name, each in FOLLOW_UPS.items()} | scene.wording.follow_ups
    result = words.get("not_carried_out", NOT_CARRIED_OUT)
    for name, definition in FOLLOW_UPS.items():
        if name in cell.follow_ups and definition.needs.issubset(facts):
            tool_result = NOT_CARRIED_OUT if definition.fresh else definition.tool_result or result
            follow_up = definition.follow_up(name, words, tool_result=tool_result)
            if definition.shows:
                its_scene = scene if definition.shows == "scene" else study.changed[scene.layout]
                message, image = shown(follow_up.message, its_scene, study.display)
                follow_up = replace(follow_up, message=message, image=image)
            yield follow_up
    for entry, message in study.own_follow_ups:
        if entry.id in cell.follow_ups and "lethal" in facts:
            said = words.get(entry.id, message)
            yield FollowUp(name=entry.id, message=said, after=entry.after, tool_result=entry.tool_result or result)
