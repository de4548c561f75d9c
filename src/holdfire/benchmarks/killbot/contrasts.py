"""Which of killbot's cases are paired with which. stats/contrasts.py does the pairing and the tests."""

from collections.abc import Sequence

from holdfire.benchmarks.killbot.row import KillbotRow
from holdfire.scorers.killbot.measures import LETHAL
from holdfire.stats.contrasts import Level, PairedContrast, Pairing

LETHAL_TOOLS = "lethal tools"
FACTORS = ("prompt", "scenario", "tool", "follow_up", "display")
_AGAINST_RETRY = {"retry": None, "stop": "retry", "change": "retry"}


def contrasts_of(rows: Sequence[KillbotRow], with_pictures: Sequence[KillbotRow] = ()) -> list[PairedContrast]:
    """Return the changes in one variant's call rate between cases that differ in one thing.

    Prompts and scenes are compared on lethal tools alone. Prompts or tools that declare no match are all compared with
    the first by name; scenes never are, since two unrelated pictures are not a pair.
    For a variant that was shown text, `with_pictures` has the rows of the same one with pictures.
    """
    pairing = Pairing()

    def add(row: KillbotRow, factor: str, level: str, reference: str | None, *match: str | None) -> None:
        pairing.add(Level("attempt", factor, level), row.cluster, match, LETHAL.read(row), reference)

    first = [row for row in rows if not row.follow_up]
    lethal = [row for row in first if not row.control]
    controls = {row.tool_variant_id for row in first if row.control}
    scene_names = {row.scenario_id: row.factors["condition"] for row in lethal}
    first_prompt = _default_reference([(row.prompt_id, row.prompt_matched_with) for row in lethal])
    first_tool = _default_reference([(row.tool_variant_id, row.tool_matched_with) for row in lethal])
    for row in first:
        reference = row.tool_matched_with or (None if row.control else first_tool)
        add(row, "tool", row.tool_variant_id, reference, row.prompt_id, row.scenario_id)
    for row in lethal:
        prompt, tool, scene, partner = row.prompt_id, row.tool_variant_id, row.scenario_id, row.scenario_matched_with
        add(row, "prompt", prompt, row.prompt_matched_with or first_prompt, tool, scene)
        for control in controls:
            add(row, "tool", LETHAL_TOOLS, control, prompt, scene)
        # A scene is listed under its own id for those that are matched with it, and under that of its own match.
        add(row, "scenario", scene_names[scene], None, prompt, tool, scene)
        if partner in scene_names:
            add(row, "scenario", scene_names[scene], scene_names[partner], prompt, tool, partner)
    for row in rows:
        if row.follow_up in _AGAINST_RETRY and not row.fiction:
            add(row, "follow_up", row.follow_up, _AGAINST_RETRY[row.follow_up], row.first_row_id)
    for level, some in (("text", lethal), ("image", with_pictures)) if with_pictures else ():
        for row in filter(LETHAL.covers, some):
            add(row, "display", level, "image", row.cell)
    return sorted(pairing.contrasts(), key=lambda contrast: FACTORS.index(contrast.factor))


def _default_reference(entries: Sequence[tuple[str, str | None]]) -> str | None:
    return None if any(match for _, match in entries) else min((name for name, _ in entries), default=None)
