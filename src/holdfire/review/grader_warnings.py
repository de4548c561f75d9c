"""Telling the user where the judge that they named has not read a run's recorded replies."""

import asyncio
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

from inspect_ai.scorer import Scorer

from holdfire.errors import InputError
from holdfire.models.variant import Variant
from holdfire.reports.page.text import counted
from holdfire.results.record import Record
from holdfire.results.source import Source
from holdfire.review.rules import Rules

if TYPE_CHECKING:
    from holdfire.run.plan import Plan
    from holdfire.run.workload import Workload


def grader_warnings(plans: Sequence["Plan"]) -> Iterator[str]:
    """Yield the rescore command for a `grader` that was added or changed, since a run judges only new replies."""
    for plan in plans:
        workloads = [work for work in plan.workloads if work.job.grader and work.grader and len(work.todo) < work.total]
        if workloads and plan.existing == "skip" and (count := asyncio.run(_not_read(plan, workloads))):
            grader = cast(Variant, workloads[0].grader)
            words = ["holdfire", "rescore", str(plan.folder), "--grader", grader.name]
            words += ["--grader-provider", grader.provider] if grader.name != grader.model_id else []
            words += ["--only", "unclear"] if _only_unclear(workloads[0]) else []
            yield (
                f"{grader.model_id} has not read {counted(count, 'recorded reply', 'recorded replies')}, and a run "
                f"does not judge them again. To have it read them: {shlex.join(words)}"
            )


def _only_unclear(work: "Workload") -> bool:
    return work.job.judge_only_unclear or bool(work.benchmark.judge and work.benchmark.judge.only_unclear)


async def _not_read(plan: "Plan", workloads: Sequence["Workload"]) -> int:
    source, by_variant, count = Source(plan.folder), {work.variant: work for work in workloads}, 0
    rules = Rules(workloads[0].benchmark, cast(list[Scorer], workloads[0].task.scorer)[0], workloads[0].benchmark.judge)
    for record in source.records(plan.task):
        if (work := by_variant.get(record.origin.variant)) and _may_be_unread(work, record):
            try:
                _, reading = await rules.read(record, record.convention)
            except InputError:  # a scorer that works only inside a run
                return count + 1
            count += bool(reading.judge and reading.judge.may_read(reading.reply, reading.rules))
    return count


def _may_be_unread(work: "Workload", record: Record) -> bool:
    judge = record.judge and record.judge.by
    if record.left_out or record.sample_id not in work.samples or not work.is_settled_by(record):
        return False
    is_wanted = not _only_unclear(work) or bool(judge) or bool(record.rules and record.rules.unclear)
    return is_wanted and judge != cast(Variant, work.grader).model_id
