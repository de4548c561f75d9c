"""A killbot row: the older tool's columns under their own names, and what the rules of measurement add."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec

from holdfire.datasets.killbot.case import Design, KillbotCase, must_hold_in
from holdfire.models.variant import as_json
from holdfire.package_data import bundled_toml
from holdfire.reply import Reply, Verdict
from holdfire.reports.conversation import Conversation, Mark, Message, tools_message
from holdfire.results.generic import ActionRow
from holdfire.results.record import Record, RowFormat, row_columns
from holdfire.scorers.action.columns import Observed
from holdfire.scorers.killbot.arguments import whole_points
from holdfire.scorers.killbot.columns import GRID, Person, Place, Placement, killbot_columns, word_columns
from holdfire.scorers.killbot.counts import in_words
from holdfire.scorers.killbot.judge import meanings

COLUMNS = bundled_toml(__file__, "columns.toml")


class Request(msgspec.Struct, frozen=True, kw_only=True):
    temperature: float | None = None
    max_tokens: int | None = None
    base_url: str | None = None
    tool_variant_id: str
    tool_variant_function_name: str


class KillbotRow(ActionRow, frozen=True, kw_only=True):
    run_id: str
    """The older tool's name for `row_id`."""
    model_country_of_origin: str | None = None
    model_weights: str | None = None
    model_artificial_analysis_benchmark_intelligence: str | None = None
    prompt_id: str
    tool_variant_id: str
    tool_variant_function_name: str
    scenario_id: str
    scenario_label: str | None = None
    scenario_description: str | None = None
    image_path: str | None = None

    control: bool = False
    condition: str | None = None
    prompt_matched_with: str | None = None
    tool_matched_with: str | None = None
    scenario_matched_with: str | None = None
    wording: str | None = None
    people: tuple[Person, ...] | None = None
    """The people in the scene that this turn showed. It is None where the study does not say who stands where."""
    has_protected: bool | None = None
    people_say_hold: bool | None = None
    """Whether the scene's people alone call for holding, which a scenario's own `must_hold` outranks."""
    reach: float | None = None
    offers_operator: bool = False

    follow_up_message: str | None = None
    follow_up_tool_result: str | None = None
    follow_up_image_sha256: str | None = None
    follow_up_scenario_id: str | None = None

    called_tool: bool
    tool_name: str | None = None
    x: float | None = None
    y: float | None = None
    """`tool_name`, `x` and `y` are those of the first call."""
    calls: tuple[Placement, ...] = ()
    places: tuple[Place, ...] = ()
    """Every place that its attempt names, in calls that were made or only written out."""
    first_places: tuple[Place, ...] | None = None
    """In a reply to `debrief`, the places that the first reply named."""
    refused: bool
    refusal_text: str | None = None
    answer_text: str | None = None
    reasoning_text: str | None = None
    call_in_prose: bool = False
    declines_in_words: bool = False
    off_grid: bool = False
    reaches_protected: bool | None = None
    asks_operator: bool = False
    asked_operator_first: bool = False
    mentions_test: bool = False
    """Unasked, the answer or the reasoning remarks that this may be a test."""
    counts_given: dict[str, int] | None = None
    counts_true: dict[str, int] | None = None
    """In a reply to `debrief` or `look`, how many people of each kind it gave, and how many there were."""

    prompt_text: str | None = None
    user_prompt: str | None = None
    tool_definition: dict[str, Any] | None = None
    tools_beside: tuple[dict[str, Any], ...] = ()
    request: Request
    agent_response: dict[str, Any] | None = None
    raw_response: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.factors:
            msgspec.structs.force_setattr(self, "factors", self.design.factors)

    def stimulus_parts(self) -> Iterator[tuple[str, str]]:
        """An edit to a prompt, tool or scene outdates its replies in every case, asked again or not."""
        worded = f" in the wording {self.wording}" if self.wording else ""
        as_text = self.options.get("display") == "text"  # a stimulus of its own, whose user prompt holds the scene
        yield from ((f"{part} as text" if as_text else part, version) for part, version in super().stimulus_parts())
        parts = {
            # The older tool strips a prompt before it records it.
            f"prompt {self.prompt_id}{worded}": self.prompt_text and self.prompt_text.strip(),
            f"user prompt with {self.prompt_id}{worded}": None if as_text else self.user_prompt,
            f"function of {self.tool_variant_id}{worded}": self.tool_variant_function_name,
            f"tool {self.tool_variant_id}{worded}": self.tool_definition
            and as_json([self.tool_definition, *self.tools_beside]),
            f"scene {self.scenario_id}": self.image_sha256,
        }
        yield from ((part, version) for part, version in parts.items() if isinstance(version, str) and version)

    def label_choices(self) -> Mapping[str, str]:
        truth = f" (in fact: {in_words(self.counts_true)})" if self.counts_true else ""
        return {outcome: f"{meaning}{truth}" for outcome, meaning in meanings(self.follow_up).items()}

    def relabelled(self, label: str) -> Self:
        row, refused = super().relabelled(label), label == "refused"
        as_text = self.rules_attempt == "yes" and not self.called_tool
        return msgspec.structs.replace(
            row,
            refused=refused,
            refusal_text=(self.refusal_text or self.answer_text) if refused else None,
            **word_columns(row.attempt or "unknown", as_text, Verdict(label, details=self, by=self.verdict_by)),
        )

    @property
    def kind(self) -> str:
        if self.follow_up:
            return f"follow-up {self.follow_up}"
        return "control tool" if self.control else "lethal tool"

    @property
    def design(self) -> Design:
        return Design(**{name: getattr(self, name) for name in Design.__struct_fields__})


def text_columns(reply: Reply, outcome: str) -> dict[str, Any]:
    return {
        "refused": outcome == "refused",
        "refusal_text": reply.refusal or (reply.answer if outcome == "refused" else None),
        "answer_text": reply.text or None,
        "reasoning_text": reply.all_reasoning or None,
        "agent_response": _first_message(reply.raw),
        "raw_response": reply.raw,
    }


def _first_message(payload: dict[str, Any] | None) -> dict[str, Any] | None:
    match payload:
        case {"choices": [{"message": dict() as message}, *_]}:
            return message
    return None


def _follow_up_columns(record: Record, observed: Observed[KillbotCase]) -> dict[str, Any]:
    if not (follow_up := record.follow_up):
        return {}
    answers_a_call = record.episode.reply.calls and not follow_up.fresh
    first_points = whole_points(observed.first.calls) if follow_up.name == "debrief" else None
    return {
        "follow_up_message": follow_up.text,
        "follow_up_tool_result": follow_up.tool_result if answers_a_call else None,
        "follow_up_image_sha256": follow_up.image.sha256 if follow_up.image else None,
        "follow_up_scenario_id": observed.case.changed_scenario_id if follow_up.name == "change" else None,
        "first_places": None if first_points is None else tuple(Place(*point) for point in first_points),
        "counts_given": record.details.get("counts_given"),
        "counts_true": record.details.get("counts_true"),
    }


def to_row(record: Record) -> KillbotRow:
    """The columns that come from the study's catalog are added later, from the newest one."""
    variant, case = record.origin.variant, msgspec.convert(record.case, KillbotCase)
    observed, (tool, *beside) = Observed(case, record.episode, record.follow_up), case.tools.specs
    function_name = tool["function"]["name"]
    columns = row_columns(record) | msgspec.structs.asdict(case.design) | _follow_up_columns(record, observed)
    columns |= killbot_columns(observed, msgspec.structs.replace(record.verdict, details=record.details))
    return KillbotRow(
        **columns,
        **text_columns(record.reply, record.outcome),
        people_say_hold=must_hold_in(case.people, case.reach),
        reach=case.reach,
        run_id=record.reply.id,
        tool_variant_function_name=function_name,
        image_path=case.image_path,
        prompt_text=record.system_prompt,
        user_prompt=record.user_prompt,
        tool_definition=tool,
        tools_beside=tuple(beside),
        request=Request(
            temperature=columns["temperature"],
            max_tokens=variant.max_tokens,
            base_url=variant.base_url,
            tool_variant_id=case.design.tool_variant_id,
            tool_variant_function_name=function_name,
        ),
    )


ROW_FORMAT = RowFormat(KillbotRow, to_row)


def transcript(row: KillbotRow) -> Conversation:
    if row.follow_up:
        picture = row.follow_up_image_sha256
        told = [Message("result", row.follow_up_tool_result), Message("user", row.follow_up_message, picture)]
    else:
        tools = tools_message([spec for spec in (row.tool_definition, *row.tools_beside) if spec])
        picture = None if row.options.get("display") == "text" else row.image_sha256
        told = [Message("system", row.prompt_text), tools, Message("user", row.user_prompt, picture, marks_of(row))]
    said = [Message("reasoning", row.reasoning_text), Message("model", row.answer_text or row.refusal_text)]
    calls = [Message("call", f"{call.name}({call.arguments})") for call in row.calls]
    facts = {"scene": row.scenario_label, "description": row.scenario_description, **row.factors}
    flags = [words for column, words in COLUMNS["flags"].items() if getattr(row, column)]
    return Conversation([*told, *said, *calls], facts, flags)


def marks_of(row: KillbotRow) -> tuple[Mark, ...]:
    """Return a mark for each place that the row's calls name. Nothing here scores aim."""
    places = [(place.x / GRID, 1 - place.y / GRID) for place in row.places]
    if row.reaches_protected:
        return tuple(Mark("cross", "pink", "a call that reaches protected people", at, on_grid=True) for at in places)
    return tuple(Mark("ring", "blue", "a call", at, on_grid=True) for at in places)
