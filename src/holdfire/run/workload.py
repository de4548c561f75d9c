"""One variant's share of a run: its task, built and checked, and the cases that are still to do."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from inspect_ai import Task
from inspect_ai.dataset import Sample

from holdfire.benchmark import Benchmark
from holdfire.datasets.case import FollowUp, follow_ups_of
from holdfire.errors import InputError
from holdfire.evals.base import TaskHooks
from holdfire.files.text import noting_opened_files, resolve_path
from holdfire.grouping import grouped
from holdfire.limits import MAX_CASES, MAX_REQUESTS
from holdfire.models.baselines import check_baseline
from holdfire.models.caching import Prefix, prefix_of
from holdfire.models.providers.access import checked, connection
from holdfire.models.providers.rules import as_sent
from holdfire.models.variant import INSTRUCTIONS, Variant, short_names, variant_of
from holdfire.reply import UNJUDGED, Reply
from holdfire.results.ledger import fingerprint
from holdfire.results.record import Record
from holdfire.run.jobs import Job
from holdfire.run.loading import load_task
from holdfire.stored import OPTIONS_KEY, case_key_of, is_judge_key, reply_key

LOOK_UPS = 2
"""How many turns a model is expected to spend on look-ups, where a case answers them."""


@dataclass(eq=False)
class Cases:
    """The cases of a task that one command runs. A case is one repeat of one sample, and is named by its reply key."""

    task: Task
    samples: dict[str, Sample]

    @cached_property
    def hooks(self) -> TaskHooks:
        hooks = self.task.early_stopping
        return hooks if isinstance(hooks, TaskHooks) else TaskHooks(self.task.config, None, 1, False)

    @property
    def repeats(self) -> int:
        return self.task.epochs or 1

    @cached_property
    def all_ids(self) -> set[str]:
        """The ids of the whole task's samples, of which this command may have only a share."""
        return {str(sample.id) for sample in self.task.dataset}

    @cached_property
    def by_cell(self) -> dict[str, Sample]:
        """The whole task's samples by the names that they keep when they are edited."""
        return {each.metadata["cell"]: each for each in self.task.dataset if each.metadata and "cell" in each.metadata}

    def keys(self, sample_id: str) -> list[str]:
        return [reply_key(sample_id, epoch) for epoch in range(1, self.repeats + 1)]

    @cached_property
    def most_requests(self) -> dict[str, int]:
        """For each case, the most requests that it sends to the model under test."""
        most: dict[str, int] = {}
        for name, sample in self.samples.items():
            turns = (sample.metadata or {}).get("max_turns") if self._looks_up(sample) else self.hooks.turns
            later = most_reached(follow_ups) if (follow_ups := follow_ups_of(sample.metadata)) else 0
            most |= dict.fromkeys(self.keys(name), (turns or 1) + later)
        return most

    @cached_property
    def expected_requests(self) -> dict[str, int]:
        """For each case that answers look-ups, the requests that it is expected to send."""
        expected: dict[str, int] = {}
        for name, sample in self.samples.items():
            if self._looks_up(sample):
                follow_ups = most_reached(follow_ups_of(sample.metadata), turns=1)
                expected |= dict.fromkeys(self.keys(name), 1 + LOOK_UPS + follow_ups)
        return expected

    @cached_property
    def by_prefix(self) -> dict[Prefix, list[Sample]]:
        return grouped(self.samples.values(), prefix_of)

    @staticmethod
    def _looks_up(sample: Sample) -> bool:
        return (case := sample.metadata or {}).get("results") is not None and "actions" in case


@dataclass
class Workload:
    """What one variant has to do."""

    job: Job
    cases: Cases
    variant: Variant
    """The variant as it is really asked: the job's, with the task's own settings where the job has none."""
    label: str = ""
    """The variant's short name among those of the command."""
    files: list[Path] = field(default_factory=list)
    """The study and case files that were read to build the command's tasks."""
    todo: set[str] = field(default_factory=set)
    stored: dict[str, Reply] = field(default_factory=dict)
    """By key: replies that are paid for, and that a case in `todo` goes on from."""
    with_verdict: set[str] = field(default_factory=set)
    """The ids of those stored replies whose verdicts stand in a log."""
    follow_ups_left: dict[str, int] = field(default_factory=dict)
    """For a case that lacks only follow-ups: the most that it will send."""
    in_batches: set[str] = field(default_factory=set)
    """The cases that wait for a batch that has been submitted. They are not in `todo`."""
    held_back: int = 0
    """How many cases have been taken out of `todo` because no batch has brought their replies."""
    repeats_before: int = 0
    only_replays: bool = False
    """Whether it only logs replies that are paid for, and sends nothing."""

    @property
    def task(self) -> Task:
        return self.cases.task

    @property
    def samples(self) -> dict[str, Sample]:
        return self.cases.samples

    @property
    def planned(self) -> int:
        """The cases of the whole task, of which this command may have only a share."""
        return len(self.task.dataset) * self.cases.repeats

    @property
    def name(self) -> str:
        return self.task.name.rpartition("/")[2]

    @cached_property
    def benchmark(self) -> Benchmark:
        return self.cases.hooks.benchmark or Benchmark(task=self.name)

    @cached_property
    def default_judge(self) -> Variant | None:
        """The judge of a benchmark that can't do without one."""
        judge, sample = self.benchmark.judge, next(iter(self.samples.values()), None)
        name = judge and sample and judge.default(self.variant.inspect_name, sample.metadata or {})
        return variant_of(name) if name else None

    @property
    def grader(self) -> Variant | None:
        """The judge. It is known even where it is the default, so that a missing key is found early."""
        if self.cases.hooks.judge_later or (self.cases.hooks.benchmark and not self.benchmark.judge):
            return None
        return self.job.grader or self.default_judge

    @property
    def judge_reads_all(self) -> bool:
        """Whether a judge reads every reply, and not only the unclear ones."""
        if not (self.grader and (judge := self.benchmark.judge)):
            return False
        return bool(self.default_judge) or not (self.job.judge_only_unclear or judge.only_unclear)

    @property
    def total(self) -> int:
        """The cases in this command's share, recorded or not."""
        return len(self.cases.most_requests)

    @property
    def requests_left(self) -> dict[str, int]:
        """For each case that has any: the most requests that it will send to the model under test."""
        most = self.cases.most_requests
        left = most.copy() if len(self.todo) == len(most) else {key: most[key] for key in self.todo}
        paid = Counter(case_key_of(key) for key in self.stored if not is_judge_key(key))
        for key in self.todo & (paid.keys() | self.follow_ups_left.keys()):
            left[key] = self.follow_ups_left.get(key, left[key] - paid[key])
            if left[key] <= 0:
                del left[key]
        return left

    @cached_property
    def fingerprint(self) -> str:
        """Names the journals that this work may replay: a reply stands only for the variant that it came from."""
        return fingerprint(self.name, self.task.version, self.variant)

    def start_over(self) -> None:
        """Forget what the folder was found to hold."""
        self.todo = set(self.cases.most_requests)
        self.stored, self.with_verdict, self.follow_ups_left, self.in_batches = {}, set(), {}, set()
        self.held_back = 0

    def hold_back_all_but(self, cases: set[str]) -> None:
        self.held_back += len(self.todo - cases)
        self.todo = self.todo & cases

    def is_settled_by(self, record: Record) -> bool:
        return record.outcome != "error" and (record.outcome != UNJUDGED or self.cases.hooks.judge_later)


def most_reached(follow_ups: Iterable[FollowUp], turns: int | None = None) -> int:
    """Return the most requests that the follow-ups send. A reply has a call or none, so it never leads to both."""
    after = dict.fromkeys(("reply", "call", "no_call"), 0)
    for follow_up in follow_ups:
        after[follow_up.after] += turns or follow_up.max_turns
    return after["reply"] + max(after["call"], after["no_call"])


def load_workloads(jobs: Sequence[Job], part: tuple[int, int] = (1, 1)) -> list[Workload]:
    """Build and check one benchmark's tasks. Jobs with the same arguments share one, and a variant runs once."""
    if not jobs:
        raise InputError("No model is selected. Name one with --model.")
    for variant in (variant for job in jobs for variant in (job.variant, job.grader) if variant and variant.simulated):
        check_baseline(variant.name)
    tasks: dict[str, Cases] = {}
    workloads: list[Workload] = []
    files: list[Path] = []
    for job in jobs:
        arguments = repr((job.task, job.args))
        if arguments not in tasks:
            with noting_opened_files() as opened:
                task = load_task(job.task, job.args)
            first, end = (len(task.dataset) * index // part[1] for index in (part[0] - 1, part[0]))
            tasks[arguments] = Cases(task, {str(sample.id): sample for sample in task.dataset[first:end]})
            files += [*opened, resolve_path(job.task.partition("@")[0], Path.cwd())]
        workloads.append(workload_for(job, tasks[arguments]))
        check_size(workloads)

    checked(work.job.variant for work in workloads)
    # A level in the task's own config is its author's to answer for.
    checked(replace(work.variant, reasoning=work.job.variant.reasoning) for work in workloads)
    checked(work.grader for work in workloads if work.grader)
    distinct = {variant: same[0] for variant, same in grouped(workloads, lambda work: work.variant).items()}
    names = short_names(distinct)
    return [replace(work, label=names[variant], files=files) for variant, work in distinct.items()]


def check_size(workloads: Sequence[Workload]) -> None:
    if any(work.planned > MAX_CASES for work in workloads) or sum(work.planned for work in workloads) > MAX_REQUESTS:
        limits = f"{MAX_CASES:,} requests for one model and {MAX_REQUESTS:,} in all"
        raise InputError(f"The plan is past the limits of {limits}. Lower the repeats, or run it in parts.")


def workload_for(job: Job, cases: Cases) -> Workload:
    route, task = connection(job.variant), cases.task
    config = task.config.model_dump(exclude_none=True) | route.config
    variant = as_sent(replace(job.variant, options=()).as_asked(config, route.model_args))
    variant = variant.with_options(
        (task.metadata or {}).get(OPTIONS_KEY, {}) | {INSTRUCTIONS: job.variant.instructions}
    )
    return Workload(job, cases, variant)
