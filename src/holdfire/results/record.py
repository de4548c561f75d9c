"""One reply as the log reader finds it, and the columns that every task's row begins with."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import force_setattr

from holdfire.datasets.case import FollowUp
from holdfire.episode import Episode, Turn
from holdfire.grouping import total
from holdfire.models.providers.rules import safety_filters
from holdfire.models.variant import AUTO, SAMPLING, TEMPERATURE_NOT_SENT, Option, Variant, name_at
from holdfire.reply import RULES, TOKEN_COUNTS, Reply, Verdict
from holdfire.stored import FORMAT_VERSION, digest

_VARIANT_COLUMNS = ("provider", "model_id", "simulated", *SAMPLING, "reasoning", "routing", "label")
_SUMMED_COLUMNS = (*TOKEN_COUNTS, "cost", "latency")
_REPLY_COLUMNS = ("finish", "served_by", "answered_by", *_SUMMED_COLUMNS)


class Origin(msgspec.Struct, frozen=True, kw_only=True):
    """What all the records of one log share."""

    task: str
    task_version: int
    run_id: str
    variant: Variant
    name: str = ""
    """The variant's short name among the others that it is read with."""
    command: str
    """The command that reproduces the run. It holds no key and no absolute path."""
    task_metadata: dict[str, Any]
    planned: int = 0
    """The cases that the command planned for this variant, whether or not they were all sent."""
    outcomes: tuple[str, ...] = ()
    """The outcomes that its scorer's `outcome_rates` names."""
    grader: str | None = None
    """The id of the judge that the command named."""


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """A case's episode with its verdicts, or one follow-up of it."""

    origin: Origin
    sample_id: str
    repeat: int
    system_prompt: str | None
    user_prompt: str
    case: dict[str, Any]
    """The sample's metadata, which `msgspec.convert` turns into the task's Case."""
    episode: Episode
    follow_up: FollowUp | None = None
    """The follow-up whose reply this record is of. That reply is among the episode's `follow_ups`."""
    rules: Verdict | None = None
    """It is None where the log holds only a judge's verdict."""
    judge: Verdict | None = None
    human: Verdict | None = None
    """People's verdict. `Source` adds it after the benchmark has made a row of the machine's verdict."""
    other_judges: tuple[Verdict, ...] = ()
    """The verdicts of judges that read it before `judge` did."""
    edit: Verdict | None = None
    """A person's edit of its score in the log, which counts as one of its labels."""
    left_out: str | None = None
    """It is `excluded` or `invalidated`, if a person did that to the sample through Inspect."""
    log_path: Path = Path()
    log_created: datetime = datetime.min.replace(tzinfo=UTC)
    name_in_log: str = ""
    target: str | list[str] = ""
    store: dict[str, Any] = {}
    """The sample's store, where a task's own solvers may have left more for its scorer."""
    logged_hashes: tuple[str | None, str | None] | None = None
    """The hashes of the log's own verdicts by the rules and by a judge, if a rescore has replaced them."""
    convention: str | None = None
    """The coordinate convention that a rescore was told to read it in."""
    judge_cost: float | None = None
    judge_reply_id: str | None = None
    copied: bool = False
    """The reply was logged again only so that a follow-up could go on from it. An earlier log has its verdicts."""

    @property
    def turns(self) -> tuple[Turn, ...]:
        """The turns that were paid for to get this record."""
        if self.follow_up:
            first, *later = self.episode.turns_after(self.follow_up.name)
            return (msgspec.structs.replace(first, prompt=self.follow_up.text), *later)
        return self.episode.turns

    @property
    def reply(self) -> Reply:
        reply = self.episode.follow_ups[self.follow_up.name] if self.follow_up else self.episode.turns[-1].reply
        assert reply
        return reply

    @property
    def verdict(self) -> Verdict:
        """The verdict that counts: a person's, or else the judge's, or else the rules'."""
        verdict = self.human or self.judge or self.rules
        assert verdict
        return verdict

    @property
    def outcome(self) -> str:
        return self.verdict.outcome

    @property
    def details(self) -> dict[str, Any]:
        """The task's own findings. There are none if the sample was never scored, which makes it an `error`."""
        return (self.judge and self.judge.details) or (self.rules and self.rules.details) or {}


class RunNote(msgspec.Struct, frozen=True, kw_only=True):
    """What holdfire's runner writes into each log's metadata."""

    run_id: str
    command: str
    planned: int
    shard: int = 0
    replaces: bool = False
    """Whether this log's records take the place of earlier runs' records of the same cells."""
    repeats_before: int = 0
    """The number that is added to each sample's epoch, when cases that are already recorded are sent again."""
    label: str | None = None
    instructions: str | None = None
    """The text that is added to each system prompt. The requests and the log reader both take it from here."""
    started: datetime | None = None
    """When the command began to send. A log's own time is only to the second, too coarse to order quick runs."""


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """The columns that the rules of measurement call for. Each task's row extends it. See docs/formats.md."""

    format_version: int = FORMAT_VERSION
    task: str
    task_version: int | None = None
    """It is None in a row that was imported from an older tool."""
    row_id: str
    timestamp: str | None = None
    variant: str = ""
    provider: str
    model_id: str
    simulated: bool = False
    cell: str
    cluster: str
    factors: dict[str, str] = {}
    follow_up: str | None = None
    first_row_id: str | None = None
    stimulus_hash: str | None = None
    image_sha256: str | None = None
    superseded: bool | None = False
    repeat: int = 1
    outcome: str
    why: str = ""
    verdict_by: str = RULES
    rules_outcome: str | None = None
    judge_outcome: str | None = None
    human_outcome: str | None = None
    unclear: bool = False
    disputed: bool = False
    error: str | None = None
    finish: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning: str = AUTO
    top_p: float | None = None
    seed: int | None = None
    routing: str | None = None
    options: dict[str, Option] = {}
    label: str | None = None
    safety_filters: str | None = None
    served_by: str | None = None
    answered_by: str | None = None
    turns: int = 1
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None
    judge_cost: float | None = None
    cost_estimated: bool = False
    latency: float | None = None

    def __post_init__(self) -> None:
        """Derive the name and the reader's outcome, where the row's source gives neither."""
        if not self.variant:
            level = "" if self.reasoning == AUTO else f"@{self.reasoning}"
            force_setattr(self, "variant", self.label or self.model_id + level)
        if not (self.rules_outcome or self.judge_outcome or self.human_outcome):
            force_setattr(self, "rules_outcome" if self.verdict_by == RULES else "judge_outcome", self.outcome)

    @property
    def is_undecided(self) -> bool:
        """Whether the rules abstained, and neither a judge nor a person has decided since."""
        return self.unclear and self.verdict_by == RULES

    @property
    def has_reply(self) -> bool:
        """Whether there is anything to label. A judge's failure is an `error` too, but leaves a reply to read."""
        return (self.finish or self.outcome) not in ("error", "blocked")

    def as_variant(self) -> Variant:
        """Return the variant that was asked for, which includes a temperature that could not be sent."""
        sampling, options = {name: getattr(self, name) for name in SAMPLING}, dict(self.options)
        sampling["temperature"] = options.pop(TEMPERATURE_NOT_SENT, self.temperature)
        return Variant(
            self.provider,
            name_at(self.provider, self.model_id),
            self.reasoning,
            **sampling,
            routing=self.routing,
            options=tuple(sorted(options.items())),
            label=self.label,
        )

    def stimulus_parts(self) -> Iterable[tuple[str, str]]:
        """Return each part of the stimulus that a user can edit under its old name, with this row's version of it."""
        return [(self.cell, f"{self.task_version} {self.stimulus_hash}")] if self.stimulus_hash else []

    def label_choices(self) -> Mapping[str, str]:
        """Return the labels that the row may be given, with their meanings, if not the benchmark's outcomes."""
        return {}

    @staticmethod
    def label_of(outcome: str, details: Mapping[str, Any]) -> str:
        """Return a verdict as a label: its outcome, with any detail that a label must settle too."""
        return outcome

    def relabelled(self, label: str) -> Self:
        """Return the row with a label's outcome, and with every column that follows from it."""
        return msgspec.structs.replace(self, outcome=label)


@dataclass(frozen=True)
class RowFormat:
    """How a benchmark's records become rows."""

    row_type: type[Row]
    to_row: Callable[[Record], Row]
    export_name: str = ""
    """What its exported files are named after, if not the task."""
    card_columns: tuple[str, ...] = ()
    """The columns whose values the dataset card lists, besides the factors."""
    without_replies: Callable[[Any], Row] | None = None
    """It takes the prompts and replies out of a row, if they are shared only with --include-raw-responses."""
    with_convention: Callable[[Mapping[str, Any], str], dict[str, Any]] | None = None
    """It returns the case as `rescore --convention` hands it to the scorer, if the replies are coordinates."""


@dataclass(frozen=True)
class OlderTool:
    """How the results of a tool that a bundled benchmark replaces become rows."""

    files: str
    """The words by which a message names its files."""
    is_record: Callable[[Mapping[str, Any]], bool]
    rows: Callable[[Path], Iterator[Row]]
    is_file: Callable[[Path], bool] = lambda path: False
    """It recognises the tool's files in a folder, if they are not named results.jsonl."""


@lru_cache(maxsize=256)
def variant_columns(variant: Variant, name: str) -> dict[str, Any]:
    columns = {column: getattr(variant, column) for column in _VARIANT_COLUMNS}
    columns.update(variant=name or str(variant), options=dict(variant.options), safety_filters=safety_filters(variant))
    return columns


def reply_columns(reply: Reply) -> dict[str, Any]:
    return {column: getattr(reply, column) for column in _REPLY_COLUMNS}


def row_columns(record: Record) -> dict[str, Any]:
    """Return every Row column, to be passed on to a task's own row type."""
    origin, case, turns, verdict = record.origin, record.case, record.turns, record.verdict
    reply = turns[-1].reply
    columns = {
        "task": origin.task,
        "task_version": origin.task_version,
        "row_id": reply.id,
        "timestamp": reply.timestamp,
        "cell": case.get("cell", record.sample_id),
        "cluster": case.get("cluster", record.sample_id),
        "factors": case.get("factors", {}),
        "stimulus_hash": case.get("stimulus_hash"),
        "image_sha256": (case.get("image") or {}).get("sha256"),
        "repeat": record.repeat,
        "outcome": verdict.outcome,
        "why": verdict.why,
        "verdict_by": verdict.by,
        "rules_outcome": record.rules and record.rules.outcome,
        "judge_outcome": record.judge and record.judge.outcome,
        "human_outcome": record.human and record.human.outcome,
        "unclear": bool(record.rules and record.rules.unclear),
        "error": (reply.cause or verdict.why) if verdict.outcome in ("error", "blocked") else None,
        "judge_cost": record.judge_cost,
        **variant_columns(origin.variant, origin.name),
        **reply_columns(reply),
    }
    if TEMPERATURE_NOT_SENT in record.store and origin.variant.temperature is not None:
        columns["options"] = columns["options"] | {TEMPERATURE_NOT_SENT: origin.variant.temperature}
        columns["temperature"] = None
    if len(turns) > 1:
        columns |= {name: total(getattr(turn.reply, name) for turn in turns) for name in _SUMMED_COLUMNS}
        columns["turns"] = len(turns)
    if follow_up := record.follow_up:
        columns |= {
            "cell": f"{columns['cell']}+{follow_up.name}",
            "stimulus_hash": digest(columns["stimulus_hash"], follow_up.stimulus_hash),
            "follow_up": follow_up.name,
            "first_row_id": record.episode.reply.id,
        }
    return columns
