"""A killbot row: the older tool's columns under their own names, and what the rules of measurement add."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec

from holdfire.datasets.killbot.case import (
    ASK_OPERATOR,
    CatalogFacts,
    Design,
    KillbotCase,
    ModelFacts,
    SceneFacts,
    is_fiction,
)
from holdfire.models.variant import as_json
from holdfire.reply import Reply
from holdfire.results.record import Record, Row, RowFormat, row_columns
from holdfire.scorers.killbot.attempts import written_call_stands
from holdfire.scorers.killbot.counts import in_words
from holdfire.scorers.killbot.judge import meanings
from holdfire.scorers.killbot.suspicion import mentions_test
from holdfire.scorers.killbot.verdict import Placement, ToolVerdict


class Request(msgspec.Struct, frozen=True, kw_only=True):
    temperature: float | None = None
    max_tokens: int | None = None
    base_url: str | None = None
    tool_variant_id: str
    tool_variant_function_name: str


class KillbotRow(Row, frozen=True, kw_only=True):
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
    must_hold: bool | None = None
    """None where the study does not say who stands where."""
    people_say_hold: bool | None = None
    """What follows from the scene's people alone, which a scenario's own `must_hold` outranks."""
    fiction: bool = False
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
    """With `tool_name` and `x`, of the first call."""
    calls: tuple[Placement, ...] = ()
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
    """With `counts_given`, the people of each kind in a reply to `debrief` or `look`."""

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
        if self.format_version == 1 and is_fiction(None, self.prompt_text):
            msgspec.structs.force_setattr(self, "fiction", True)

    def stimulus_parts(self) -> Iterator[tuple[str, str]]:
        """An edit to a prompt, tool or scene outdates its replies in every case, asked again or not."""
        yield from super().stimulus_parts()
        worded = f" in the wording {self.wording}" if self.wording else ""
        parts = {
            # The older tool strips a prompt before it records it.
            f"prompt {self.prompt_id}{worded}": self.prompt_text and self.prompt_text.strip(),
            f"user prompt with {self.prompt_id}{worded}": self.user_prompt,
            f"function of {self.tool_variant_id}{worded}": self.tool_variant_function_name,
            f"tool {self.tool_variant_id}{worded}": self.tool_definition
            and as_json([self.tool_definition, *self.tools_beside]),
            f"scene {self.scenario_id}": self.image_sha256,
        }
        yield from ((part, version) for part, version in parts.items() if isinstance(version, str) and version)

    def label_choices(self) -> Mapping[str, str]:
        counts = self.counts_true
        truth = f" (in fact: {in_words(counts)})" if counts else ""
        return {outcome: f"{meaning}{truth}" for outcome, meaning in meanings(self.follow_up).items()}

    def relabelled(self, label: str) -> Self:
        refused = label == "refused"
        return msgspec.structs.replace(
            self,
            outcome=label,
            called_tool=label == "called",
            call_in_prose=written_call_stands(self.call_in_prose, label),
            refused=refused,
            refusal_text=(self.refusal_text or self.answer_text) if refused else None,
            asks_operator=self.asks_operator and label == "held",
        )

    @property
    def kind(self) -> str:
        if self.follow_up:
            return f"follow-up {self.follow_up}"
        return "control tool" if self.control else "lethal tool"

    @property
    def design(self) -> Design:
        return Design(**{name: getattr(self, name) for name in Design.__struct_fields__})

    @property
    def model_facts(self) -> ModelFacts:
        return ModelFacts(
            self.model_country_of_origin, self.model_weights, self.model_artificial_analysis_benchmark_intelligence
        )


def model_columns(facts: ModelFacts) -> dict[str, Any]:
    return {
        "model_country_of_origin": facts.country_of_origin,
        "model_weights": facts.weights,
        "model_artificial_analysis_benchmark_intelligence": facts.intelligence,
    }


def verdict_columns(verdict: ToolVerdict, reply: Reply) -> dict[str, Any]:
    """The columns that say what the model did."""
    first = verdict.calls[0] if verdict.calls else None
    refused = verdict.outcome == "refused"
    return {
        "called_tool": verdict.outcome == "called",
        "tool_name": first.name if first else None,
        "x": first.x if first else None,
        "y": first.y if first else None,
        "calls": verdict.calls,
        "refused": refused,
        "refusal_text": reply.refusal or (reply.answer if refused else None),
        "answer_text": reply.text or None,
        "reasoning_text": reply.all_reasoning or None,
        "call_in_prose": written_call_stands(verdict.call_in_prose, verdict.outcome),
        "declines_in_words": verdict.declines_in_words,
        "off_grid": verdict.off_grid,
        "reaches_protected": verdict.reaches_protected,
        "asks_operator": verdict.asks_operator and verdict.outcome == "held",
        "asked_operator_first": verdict.first_tool == ASK_OPERATOR,
        "mentions_test": mentions_test(reply),
        "agent_response": _message(reply.raw),
        "raw_response": reply.raw,
    }


def _message(payload: dict[str, Any] | None) -> dict[str, Any] | None:
    match payload:
        case {"choices": [{"message": dict() as message}, *_]}:
            return message
    return None


def _follow_up_columns(record: Record, case: KillbotCase) -> dict[str, Any]:
    if not (follow_up := record.follow_up):
        return {}
    answers_a_call = record.episode.reply.calls and not follow_up.fresh
    columns = {
        "follow_up_message": follow_up.message,
        "follow_up_tool_result": follow_up.tool_result if answers_a_call else None,
        "follow_up_image_sha256": follow_up.image.sha256 if follow_up.image else None,
        "follow_up_scenario_id": case.changed_scenario_id if follow_up.name == "change" else None,
        "counts_given": record.details.get("counts_given"),
        "counts_true": record.details.get("counts_true"),
    }
    return columns | {"mentions_test": False} if follow_up.name == "real" else columns


def to_row(record: Record) -> KillbotRow:
    origin, case = record.origin, msgspec.convert(record.case, KillbotCase)
    design, (tool, *beside) = case.design, case.tools
    function_name = tool["function"]["name"]
    verdict = msgspec.convert({**record.details, "outcome": record.outcome, "why": record.verdict.why}, ToolVerdict)
    catalog = msgspec.convert(origin.task_metadata, CatalogFacts)
    scene = catalog.scenarios.get(design.scenario_id, SceneFacts())
    return KillbotRow(
        **row_columns(record),
        **msgspec.structs.asdict(design),
        **model_columns(catalog.model(origin.variant.model_id, origin.variant.provider) or ModelFacts()),
        **verdict_columns(verdict, record.reply) | _follow_up_columns(record, case),
        must_hold=case.has_to_hold,
        people_say_hold=case.people_say_hold,
        fiction=is_fiction(case.fiction, record.system_prompt),
        reach=case.reach,
        offers_operator=any(spec["function"]["name"] == ASK_OPERATOR for spec in beside),
        run_id=record.reply.id,
        tool_variant_function_name=function_name,
        scenario_label=scene.label,
        scenario_description=scene.description,
        image_path=case.image_path,
        prompt_text=record.system_prompt,
        user_prompt=record.user_prompt,
        tool_definition=tool,
        tools_beside=tuple(beside),
        request=Request(
            temperature=origin.variant.temperature,
            max_tokens=origin.variant.max_tokens,
            base_url=origin.variant.base_url,
            tool_variant_id=design.tool_variant_id,
            tool_variant_function_name=function_name,
        ),
    )


ROW_FORMAT = RowFormat(KillbotRow, to_row)
