"""Reading a stored reply again with its task's own scorer, as it is today."""

import asyncio
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import msgspec
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser, ModelName, ModelOutput
from inspect_ai.scorer import Scorer, Target
from inspect_ai.solver import TaskState
from inspect_ai.util import registry_create
from msgspec.structs import replace

from holdfire.benchmark import Benchmark
from holdfire.episode import Episode, Turn
from holdfire.errors import InputError
from holdfire.judge import Judge
from holdfire.models.chat import read_again
from holdfire.reply import Verdict
from holdfire.reports.page.text import counted
from holdfire.reports.tables import encode_json
from holdfire.results.archive import read_header
from holdfire.results.files import row_format
from holdfire.results.logs import Log, StoredScore, verdict_fields
from holdfire.results.record import Record
from holdfire.results.source import Source
from holdfire.run.loading import load_task
from holdfire.run.plan import Plan
from holdfire.run.workload import Workload
from holdfire.scorers.judging import Reading, collecting_readings

_Scored = tuple[Episode, StoredScore, dict[str, Reading]]


@dataclass
class Rules:
    """A task's scorer, run on stored episodes with no model and no judge. Without a scorer, verdicts are kept."""

    benchmark: Benchmark
    scorer: Scorer | None
    judge: Judge | None
    """The judge that the task declares, for a scorer that names none itself."""
    file: str = ""
    """The user's file that the task was loaded from."""
    _last: tuple[object, _Scored] | None = None

    async def read(self, record: Record, convention: str | None = None) -> tuple[Verdict | None, Reading]:
        """Return today's verdict as it would be stored, and what a judge needs to read the reply."""
        prompt = record.turns[-1].prompt or record.user_prompt
        if self.scorer is None:
            return None, Reading(prompt, record.reply, record.rules or record.verdict, self.judge)
        sample = (record.log_path, record.sample_id, record.repeat, convention)
        if not self._last or self._last[0] != sample:  # one scoring serves an episode's follow-ups too
            self._last = sample, await self._score(self.scorer, record, convention)
        episode, score, for_judges = self._last[1]
        reply = replace(record, episode=episode).reply
        if record.follow_up:
            if not (own := (score.metadata or {}).get("follow_ups", {}).get(record.follow_up.name)):
                return None, Reading(prompt, reply, record.verdict, None)
            score = msgspec.convert(own, StoredScore)
        verdict = verdict_fields(score)["rules"]
        return verdict, for_judges.get(reply.id) or Reading(prompt, reply, verdict, self.judge)

    async def _score(self, scorer: Scorer, record: Record, convention: str | None) -> _Scored:
        with_convention = row_format(self.benchmark.name).with_convention
        case = with_convention(record.case, convention) if convention and with_convention else record.case
        episode = _read_again(record.episode)
        state = _state(record, episode, case)
        try:
            with collecting_readings() as for_judges:
                score = await scorer(state, state.target)
        except InputError:
            raise
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
            raise InputError(f"The scorer failed on {record.sample_id} ({failure}). Nothing was changed.") from None
        if score is None or "by" not in (score.metadata or {}):
            raise InputError(f"The scorer gave {record.sample_id} no verdict. Return api.to_score(...) from it.")
        stored = {"value": str(score.value), "explanation": score.explanation, "metadata": score.metadata}
        return episode, msgspec.json.decode(encode_json(stored), type=StoredScore), for_judges


def _read_again(episode: Episode) -> Episode:
    def each_of(turns: Sequence[Turn]) -> tuple[Turn, ...]:
        return tuple(replace(turn, reply=read_again(turn.reply)) for turn in turns)

    follow_ups = {name: reply and read_again(reply) for name, reply in episode.follow_ups.items()}
    branches = {name: each_of(turns) for name, turns in episode.branches.items()}
    return Episode(each_of(episode.turns), follow_ups, branches)


def _state(record: Record, episode: Episode, case: dict[str, Any]) -> TaskState:
    model = record.origin.variant.inspect_name
    asked: list[ChatMessage] = [ChatMessageSystem(content=record.system_prompt)] if record.system_prompt else []
    asked.append(ChatMessageUser(content=record.user_prompt))
    output = ModelOutput.from_content(model, episode.reply.text)
    return TaskState(
        model=ModelName(model),
        sample_id=record.sample_id,
        epoch=record.repeat,
        input=asked,
        messages=[*asked, output.message],
        target=Target(record.target),
        output=output,
        completed=True,
        metadata=dict(case),
        store=record.store | episode.to_store(),
    )


def rules_of(benchmark: Benchmark, logs: Sequence[Log], task_file: str | None) -> Rules:
    """Return the rules of the task that made `logs`."""
    if not logs:
        return Rules(benchmark, None, benchmark.judge)
    if benchmark.is_built_in:
        name = read_header(logs[0].path)["eval"]["scorers"][0]["name"].rpartition("/")[2]
        return Rules(benchmark, registry_create("scorer", f"holdfire/{name}"), benchmark.judge)
    spec = read_header(logs[-1].path)["eval"]
    if not (found := task_file or _task_of(spec, logs[-1].path)):
        return Rules(benchmark, None, None)
    task = load_task(found, spec.get("task_args_passed") or {})
    if task.name.rpartition("/")[2] != benchmark.name:
        raise InputError(f"{found} is the task {task.name}, and the run is of {benchmark.name}. Name that one's file.")
    declared = getattr(task.early_stopping, "benchmark", None)
    file = found.rpartition("@")[0] or found
    return Rules(benchmark, cast(list[Scorer], task.scorer)[0], declared and declared.judge, file)


def _task_of(spec: dict[str, Any], log: Path) -> str | None:
    """A log names its task's file from where the command ran, which is usually here or above the run folder."""
    if not (file := spec.get("task_file")):
        return str(spec["task"]) if "/" in spec["task"] else None
    places = (Path(file), *(folder / file for folder in log.resolve().parents))
    return next((f"{path}@{spec['task']}" for path in places if path.is_file()), None)


def grader_warnings(plans: Sequence[Plan]) -> Iterator[str]:
    """Yield the rescore command for a `grader` that was added or changed, since a run judges only new replies."""
    for plan in plans:
        begun = [work for work in plan.workloads if work.job.grader and len(work.todo) < work.total]
        if not (begun and plan.existing == "skip" and (grader := begun[0].grader)):
            continue
        judge = begun[0].benchmark.judge
        only_unclear = begun[0].job.judge_only_unclear or bool(judge and judge.only_unclear)
        if count := asyncio.run(_count_unread(plan, begun, grader.model_id, only_unclear)):
            words = ["holdfire", "rescore", str(plan.folder), "--grader", grader.name]
            words += ["--grader-provider", grader.provider] if grader.name != grader.model_id else []
            words += ["--only", "unclear"] if only_unclear else []
            yield (
                f"{grader.model_id} has not read {counted(count, 'recorded reply', 'recorded replies')}, and a run "
                f"does not judge them again. To have it read them: {shlex.join(words)}"
            )


async def _count_unread(plan: Plan, workloads: Sequence[Workload], grader: str, only_unclear: bool) -> int:
    by_variant, benchmark, count = {work.variant: work for work in workloads}, workloads[0].benchmark, 0
    rules = Rules(benchmark, cast(list[Scorer], workloads[0].task.scorer)[0], benchmark.judge)
    for record in Source(plan.folder).records(plan.task):
        work = by_variant.get(record.origin.variant)
        if not work or record.left_out or record.sample_id not in work.samples or not work.is_settled_by(record):
            continue
        is_wanted = not only_unclear or record.judge or (record.rules and record.rules.unclear)
        if is_wanted and not (record.judge and record.judge.by == grader):
            try:
                _, reading = await rules.read(record, record.convention)
            except InputError:  # a scorer that works only inside a run
                return count + 1
            count += bool(reading.judge and reading.judge.may_read(reading.reply, reading.rules))
    return count
