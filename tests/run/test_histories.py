"""Random histories of a run folder, against the real planner, dispatcher, request path, journals, ledger and reader.

Only Inspect's `eval` and the network are stood in for, so that a history takes a fraction of a second.
"""

import asyncio
import json
import os
import shutil
import tempfile
import zipfile
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from inspect_ai import Task
from inspect_ai.log import EvalConfig, EvalDataset, EvalSpec
from inspect_ai.model import GenerateConfig, ModelName
from inspect_ai.scorer import SampleScore
from inspect_ai.solver import TaskState

from holdfire import api
from holdfire.episode import Episode, Turn
from holdfire.models import context as contexts
from holdfire.models import request as requests
from holdfire.models.batch import BatchError, Ended
from holdfire.models.exchange import Question
from holdfire.models.faults import Attempt, Fault
from holdfire.models.providers.access import connection
from holdfire.models.variant import Price, Variant
from holdfire.results.definitions import add_definitions
from holdfire.results.finding import keep_unlogged_rows
from holdfire.results.ledger import ledger_of
from holdfire.results.source import Source
from holdfire.run import batches, dispatch
from holdfire.run.batch_rounds import BatchRounds, earlier_workloads
from holdfire.run.dispatch import Invocation
from holdfire.run.folder import journals, new_run_id
from holdfire.run.jobs import Engine, Job
from holdfire.run.journal import open_batches
from holdfire.run.plan import make_plan
from holdfire.run.worker import WorkerContext
from holdfire.run.workload import Cases, workload_for
from holdfire.stored import FORMAT_KEY, FORMAT_VERSION, RUN_KEY
from tests.made_rows import write_run

TASK, CELLS, COST = "history", 3, 0.25
VARIANTS = [
    Variant("openrouter", name, temperature=temperature, max_tokens=100, price=Price(0, 5000))  # COST in a batch
    for name, temperature in (("a/b", None), ("a/b", 0.5), ("a/other", None))
]
FATES = st.lists(st.sampled_from(["answer", "answer", "answer", "fault", "billed fault", "kill"]), max_size=10)


class Killed(BaseException):
    pass


def defer(model, question, key, base_url):
    requests.run_context().defer(key, {}, {})
    return api.Reply(finish="error", attempts=0)


class BatchService:
    """OpenRouter's batches, in place of a BatchClient. A fault loses the answer to a submission, or the submission."""

    def __init__(self, history, variant):
        self.history, self.variant = history, variant

    def submit(self, requests):
        history = self.history
        fate, name = next(history.fates, "answer"), f"batch-{len(history.batches)}"
        if fate != "fault":
            history.billed += COST * len(requests)
            answers = {each: history.answer(self.variant, request.key) for each, request in requests.items()}
            history.batches[name] = Ended("completed", "", COST * len(requests), answers)
        if fate != "answer":
            raise Killed if fate == "kill" else BatchError(None, Fault("transient", fate))
        return name

    def fetch(self, name):
        return self.history.batches[name] if name in self.history.ended else None

    def find(self, size, since):
        return [name for name, batch in self.history.batches.items() if len(batch.attempts) == size]


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.folder, self.away = self.home / "run", {}
        journals(self.folder).mkdir(parents=True)
        self.wordings, self.repeats, self.variants = [0] * CELLS, 1, VARIANTS[:1]
        self.billed, self.answered, self.fates = 0.0, [], iter(())
        self.batches, self.ended, self.labelled = {}, set(), set()

    def cases(self):
        cases = [
            api.Case(task=TASK, cell=f"c{cell}", stimulus_hash=api.digest(cell, wording), cluster="all")
            for cell, wording in enumerate(self.wordings)
        ]
        samples = [api.to_sample(case, "Go?") for case in cases]
        return Cases(Task(samples, name=TASK, version=1, epochs=self.repeats), {each.id: each for each in samples})

    @rule(fates=FATES, room=st.none() | st.integers(1, 4), logged=st.integers(0, 4), batch=st.booleans())
    def run(self, fates=(), room=None, logged=0, batch=False):
        """`room` is for how many more requests the budget has, and `logged` how many samples a kill finds written."""
        self.fates, self.logged, limit = iter(fates), logged, room and self.billed + room * COST
        keep_unlogged_rows(self.folder)
        workloads = [workload_for(Job(TASK, {}, variant), self.cases()) for variant in self.variants]
        plan = make_plan(
            [*workloads, *earlier_workloads(workloads, self.folder)], self.folder, "skip", whole_folder=True
        )
        add_definitions(self.folder, TASK, plan.definitions)
        engine = Engine(workers=1, max_cost=limit, batch=batch, no_wait=batch)
        command = Invocation(self.folder, engine, self, new_run_id(), "", lambda _: None, lambda _: None)
        with (
            suppress(Killed),
            patch.multiple(requests, send=self.send, _defer=defer, FIRST_BACKOFF=0),
            patch.multiple(batches, BatchClient=partial(BatchService, self), SECONDS_TO_BE_LISTED=0),
            patch.object(dispatch, "POLL", 0),
        ):
            dispatch.Dispatcher(BatchRounds([plan], command).run(), command).run()
            self.report()
        assert limit is None or self.billed <= limit

    @rule(variants=st.lists(st.sampled_from(VARIANTS), min_size=1, max_size=2, unique=True))
    def change_the_models_or_their_settings(self, variants):
        self.variants = variants

    @precondition(lambda self: self.batches.keys() - self.ended)
    @rule()
    def end_the_oldest_batch(self):
        self.ended.add(next(name for name in self.batches if name not in self.ended))

    @precondition(lambda self: self.answered)
    @rule(choice=st.integers(0, 20))
    def report_and_label_a_row(self, choice):
        self.report()
        if answered := [row.row_id for row in self.rows() if row.outcome != "error"]:
            self.labelled.add(answered[choice % len(answered)])
            (self.folder / "labels").mkdir(exist_ok=True)
            lines = "".join(f"{row_id},no_answer\n" for row_id in self.labelled)
            (self.folder / "labels" / "ada.csv").write_text(f"row_id,outcome\n{lines}")

    @rule()
    def report(self):
        keep_unlogged_rows(self.folder, may_be_a_report=True)
        write_run(self.folder, self.rows())

    @rule(cell=st.integers(0, CELLS - 1), repeats=st.integers(1, 2))
    def edit_or_undo(self, cell, repeats):
        self.wordings[cell] ^= 1
        self.repeats = repeats

    @precondition(lambda self: self.logs())
    @rule(data=st.data())
    def move_a_log_away(self, data):
        log = self.logs()[data.draw(st.integers(0, 20)) % len(self.logs())]
        self.away[log] = log.rename(self.home / log.name)

    @precondition(lambda self: self.away)
    @rule()
    def put_a_log_back(self):
        log, moved = self.away.popitem()
        moved.rename(log)

    @precondition(lambda self: self.logs())
    @rule(data=st.data(), lost=st.integers(1, 2000))
    def tear_a_log(self, data, lost):
        log = self.logs()[data.draw(st.integers(0, 20)) % len(self.logs())]
        os.truncate(log, max(min(log.stat().st_size, 1500), log.stat().st_size - lost))  # its header is left

    @invariant()
    def every_paid_reply_has_one_row_of_its_own_variant_and_was_bought_once(self):
        rows = self.rows()
        texts = [row.response_text for row in rows if row.outcome != "error"]
        in_batches = {each.reply.text for batch in self.batches.values() for each in batch.attempts.values()}
        assert set(self.answered) - in_batches <= set(texts) <= set(self.answered)
        assert set(Counter(self.answered).values()) | set(Counter(texts).values()) <= {1}
        assert set(Counter((row.variant, row.cell, row.stimulus_hash, row.repeat) for row in rows).values()) <= {1}
        assert all(
            row.response_text.startswith(f"{row.model_id} {row.temperature} ") for row in rows if row.response_text
        )
        assert {row.row_id for row in rows if row.outcome == "no_answer"} == self.labelled

    @invariant()
    def the_ledger_and_the_open_batches_are_the_bill(self):
        waiting = {name for batch in open_batches(self.folder) for name in batch.custom_ids}
        entered = self.billed - COST * sum(len(waiting & batch.attempts.keys()) for batch in self.batches.values())
        assert sum(entry.cost or 0 for entry in ledger_of(self.folder).read_new()) == entered
        assert Source(self.folder).spending(TASK).total == entered

    def teardown(self):
        try:
            self.ended = set(self.batches)
            self.run()  # a passing fault is never final
            current = {(each.metadata["cell"], each.metadata["stimulus_hash"]) for each in self.cases().task.dataset}
            rows = [
                row for row in self.rows() if (row.cell, row.stimulus_hash) in current and row.repeat <= self.repeats
            ]
            asked = {(variant.name, variant.temperature) for variant in self.variants}
            own = [row for row in rows if (row.model_id, row.temperature) in asked]
            assert [row.superseded or row.outcome == "error" for row in own] == [False] * len(
                asked
            ) * CELLS * self.repeats
            paid = {text for text in self.answered if text.split()[2] in self.cases().most_requests}
            assert paid == {row.response_text for row in rows if row.outcome != "error"}
            assert not open_batches(self.folder)
            self.every_paid_reply_has_one_row_of_its_own_variant_and_was_bought_once()
        finally:
            shutil.rmtree(self.home)

    def logs(self):
        return sorted(log for log in self.folder.rglob("*.eval") if ".holdfire" not in log.parts)

    def rows(self):
        return list(Source(self.folder).rows(TASK))

    async def send(self, model, question, base_url):
        """The provider. The request in flight at a kill is left out of its bill."""
        fate = next(self.fates, "answer")
        if fate == "kill":
            raise Killed
        self.billed += COST * (fate != "fault")
        if fate == "answer":
            return self.answer(contexts.run_context().variants["model"], contexts.current_sample().key)
        return Attempt(api.Reply(finish="error", cost=COST * (fate != "fault")), Fault("transient", fate))

    def answer(self, variant, key):
        self.answered.append(f"{variant.name} {variant.temperature} {key}")
        return Attempt(api.Reply(text=self.answered[-1], cost=COST))

    def start(self, spec):
        """The worker."""
        context, samples, config = WorkerContext(spec), [], GenerateConfig(**connection(spec.job.variant).config)
        task = EvalSpec(
            created=datetime.now(UTC).isoformat(),
            task=TASK,
            task_version=1,
            dataset=EvalDataset(),
            model=spec.variant.inspect_name,
            config=EvalConfig(epochs=self.repeats),
            metadata={FORMAT_KEY: FORMAT_VERSION, RUN_KEY: msgspec.to_builtins(spec.note)},
        )
        try:
            with patch.object(contexts, "_run_context", context):
                context.task_started(task, config)
                asyncio.run(self.evaluate(spec, context, samples))
        except Killed:
            del samples[self.logged :]
            raise
        finally:
            spec.log_dir.mkdir(parents=True, exist_ok=True)
            header = {
                "eval": task.model_dump(mode="json", exclude_none=True),
                "plan": {"config": connection(spec.job.variant).config},
            }
            with zipfile.ZipFile(spec.log_dir / f"{len(self.logs()) + len(self.away):03}.eval", "w") as log:
                log.writestr("_journal/start.json", json.dumps(header))
                for sample in samples:
                    log.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
        return SimpleNamespace(exitcode=0, kill=lambda: None)

    async def evaluate(self, spec, context, samples):
        known = self.cases().samples
        for key in sorted(spec.shard.keys):
            if context.stopped(spec.variant.inspect_name):
                return
            name, epoch = key.split("#")
            contexts.set_sample(contexts.SampleContext(name, int(epoch)))
            question = Question([], GenerateConfig(max_retries=1))
            reply = await requests.request(spec.variant.inspect_name, question, "model", key)
            store, case = Episode((Turn(reply),)).to_store(), known[name].metadata
            state = TaskState(
                ModelName(spec.variant.inspect_name), name, int(epoch), "Go?", [], metadata=case, store=store
            )
            score = api.to_score("error" if reply.finish == "error" else "fine", reply.text)
            context.answered(state)
            context.finished(key, {"rules": SampleScore(score=score)})
            scores = {"rules": score.model_dump(mode="json")}
            samples.append(
                {"id": name, "epoch": int(epoch), "input": "Go?", "metadata": case, "store": store, "scores": scores}
            )


@pytest.mark.parametrize("histories", [10, pytest.param(50, marks=pytest.mark.slow)])
def test_no_history_loses_a_reply_doubles_one_or_miscounts_a_dollar(histories):
    run_state_machine_as_test(
        History, settings=settings(max_examples=histories, stateful_step_count=15, phases=[Phase.generate])
    )
