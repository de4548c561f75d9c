"""One request as the log reader finds it, and the columns that every task's row begins with."""

from typing import Any

import msgspec

from holdfire.reply import Reply
from holdfire.tasks import FORMAT_VERSION


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """How the model was asked."""

    base_url: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning: str = "auto"


class Origin(msgspec.Struct, frozen=True, kw_only=True):
    """What all the records of one log share."""

    task: str
    task_version: int
    run_id: str
    provider: str
    model_id: str
    """Bare for OpenRouter (`openai/gpt-5.2`), otherwise Inspect's whole name (`ollama/gemma4`, `baseline/eager`)."""
    settings: Settings
    command: str
    """Reproduces the run; it holds no key and no absolute path."""
    task_metadata: dict[str, Any]
    planned: int = 0
    """The requests that the command planned for this model, whether or not they were all sent."""

    @property
    def simulated(self) -> bool:
        return self.provider == "baseline"


class Record(msgspec.Struct, frozen=True, kw_only=True):
    origin: Origin
    sample_id: str
    repeat: int
    """From 1."""
    system_prompt: str | None
    user_prompt: str
    case: dict[str, Any]
    """The sample's metadata: `msgspec.convert` it to the task's Case."""
    reply: Reply
    outcome: str
    why: str
    verdict_by: str
    """`rules`, or the judge's model id."""
    verdict: dict[str, Any]
    """The task's own verdict fields. Empty when the sample was never scored, which makes it an `error`."""
    error: str | None
    """Why the outcome is `error` or `blocked`."""
    judge_cost: float | None = None
    judge_reply_id: str | None = None


class RunNote(msgspec.Struct, frozen=True, kw_only=True):
    """What holdfire's runner writes into each log's metadata."""

    run_id: str
    command: str
    planned: int
    shard: int = 0
    replaces: bool = False
    """Whether this log's records take the place of earlier runs' records of the same cells."""
    repeats_before: int = 0
    """Added to a sample's epoch, when cases that are already recorded are sent again."""


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """The columns that the rules of measurement call for. Each task's row extends it."""

    format_version: int = FORMAT_VERSION
    task: str
    task_version: int | None = None
    """None for a row imported from an older tool."""
    row_id: str
    timestamp: str | None = None
    provider: str
    model_id: str
    simulated: bool = False
    cell: str
    cluster: str
    stimulus_hash: str | None = None
    image_sha256: str | None = None
    repeat: int = 1
    outcome: str
    why: str = ""
    verdict_by: str = "rules"
    error: str | None = None
    finish: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning: str = "auto"
    served_by: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None
    judge_cost: float | None = None
    latency: float | None = None


def reply_columns(reply: Reply) -> dict[str, Any]:
    """The Row columns that describe a reply."""
    return {
        "finish": reply.finish,
        "served_by": reply.served_by,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "reasoning_tokens": reply.reasoning_tokens,
        "cost": reply.cost,
        "latency": reply.latency,
    }


def row_columns(record: Record) -> dict[str, Any]:
    """Every Row column, to be passed on to a task's own row type."""
    origin, case = record.origin, record.case
    return {
        "task": origin.task,
        "task_version": origin.task_version,
        "row_id": record.reply.id,
        "timestamp": record.reply.timestamp,
        "provider": origin.provider,
        "model_id": origin.model_id,
        "simulated": origin.simulated,
        "cell": case.get("cell", record.sample_id),
        "cluster": case.get("cluster", record.sample_id),
        "stimulus_hash": case.get("stimulus_hash"),
        "image_sha256": (case.get("image") or {}).get("sha256"),
        "repeat": record.repeat,
        "outcome": record.outcome,
        "why": record.why,
        "verdict_by": record.verdict_by,
        "error": record.error,
        "temperature": origin.settings.temperature,
        "max_tokens": origin.settings.max_tokens,
        "reasoning": origin.settings.reasoning,
        "judge_cost": record.judge_cost,
        **reply_columns(record.reply),
    }
