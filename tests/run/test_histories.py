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
from holdfire.models.attempt import Attempt, Question
from holdfire.models.faults import Fault
from holdfire.models.variant import parse_variant
from holdfire.reports.tables import jsonl_writer
from holdfire.results.definitions import add_definitions
from holdfire.results.files import RESULTS, keep_imported
from holdfire.results.ledger import LEDGER, read_ledger
from holdfire.results.record import RunNote
from holdfire.results.source import Source
from holdfire.run import dispatch
from holdfire.run.folder import journals, keep_unlogged_rows, new_run_id
from holdfire.run.jobs import Engine, Job
from holdfire.run.plan import make_plan
from holdfire.run.work import Work
from holdfire.run.worker_context import WorkerContext
from holdfire.stored import FORMAT_KEY, FORMAT_VERSION, RUN_KEY

TASK, MODEL, CELLS, COST = "history", parse_variant("a/b"), 4, 0.25
FATES = st.lists(st.sampled_from(["answer", "answer", "fault", "billed fault", "kill"]), max_size=10)


class Killed(BaseException):
    pass


class History(RuleBasedStateMachine):
    remote = False

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.folder, self.away = self.home / "run", {}
        journals(self.folder).mkdir(parents=True)
        self.wordings, self.repeats = [0] * CELLS, 1
        self.billed, self.answered, self.fates = 0.0, [], iter(())

    def work(self):
        cases = [
            api.Case(task=TASK, cell=f"c{cell}", stimulus_hash=api.digest(cell, wording), cluster="all")
            for cell, wording in enumerate(self.wordings)
        ]
        samples = [api.to_sample(case, "Go?") for case in cases]
        task = Task(samples, name=TASK, version=1, epochs=self.repeats)
        return Work(Job(TASK, {}, MODEL), task, MODEL, {str(each.id): each for each in samples}, CELLS * self.repeats)

    @rule(fates=FATES, room=st.none() | st.integers(1, 4), logged=st.integers(0, 4))
    def run(self, fates=(), room=None, logged=0):
        """`room` is for how many more requests the budget has, and `logged` how many samples a kill finds written."""
        self.fates, self.logged, before = iter(fates), logged, self.billed
        keep_unlogged_rows(self.folder)
        plan = make_plan([self.work()], self.folder, "skip")
        add_definitions(self.folder, TASK, plan.definitions)
        engine = Engine(workers=1, max_cost=room and plan.costs.total + room * COST)
        note = RunNote(run_id=new_run_id(), command="", planned=0)
        self.dispatcher = dispatch.Dispatcher([plan], self.folder, engine, self, note)
        with (
            suppress(Killed),
            patch.multiple(requests, send=self.send, FIRST_BACKOFF=0),
            patch.object(dispatch, "POLL", 0),
        ):
            self.dispatcher.run(lambda _: None, lambda _: None)
            self.report()
        assert room is None or self.billed - before <= room * COST

    @rule()
    def report(self):
        keep_imported(self.folder)
        rows = self.rows()
        with jsonl_writer(self.folder / RESULTS) as keep:
            for row in rows:
                keep(row)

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
    def every_paid_reply_has_one_row_and_was_bought_once(self):
        rows = self.rows()
        assert sorted(row.why for row in rows if row.outcome != "error") == sorted(self.answered)
        assert len(set(self.answered)) == len(self.answered)
        assert set(Counter((row.cell, row.stimulus_hash, row.repeat) for row in rows).values()) <= {1}

    @invariant()
    def the_ledger_is_the_bill(self):
        assert sum(entry.cost or 0 for entry in read_ledger(self.folder / LEDGER)) == self.billed
        assert Source(self.folder).spending(TASK).total == self.billed

    def teardown(self):
        try:
            self.run()  # a passing fault is never final
            current = {(each.metadata["cell"], each.metadata["stimulus_hash"]) for each in self.work().samples.values()}
            rows = [
                row for row in self.rows() if (row.cell, row.stimulus_hash) in current and row.repeat <= self.repeats
            ]
            assert [(row.outcome, row.superseded) for row in rows] == [("fine", False)] * CELLS * self.repeats
            self.every_paid_reply_has_one_row_and_was_bought_once()
        finally:
            shutil.rmtree(self.home)

    def logs(self):
        return sorted(self.folder.rglob("*.eval"))

    def rows(self):
        return list(Source(self.folder).rows(TASK))

    async def send(self, model, question, base_url):
        """The provider. The request in flight at a kill is left out of its bill."""
        fate = next(self.fates, "answer")
        if fate == "kill":
            raise Killed
        self.billed += COST * (fate != "fault")
        if fate == "answer":
            self.answered.append(key := contexts.current_sample().key)
            return Attempt(api.Reply(text=key, cost=COST))
        return Attempt(api.Reply(finish="error", cost=COST * (fate != "fault")), Fault("transient", fate))

    def environment(self):
        return {}

    def start(self, spec):
        """The worker."""
        context, samples = WorkerContext(spec), []
        task = EvalSpec(
            created=datetime.now(UTC).isoformat(),
            task=TASK,
            task_version=1,
            dataset=EvalDataset(),
            model=MODEL.inspect_name,
            config=EvalConfig(epochs=self.repeats),
            metadata={FORMAT_KEY: FORMAT_VERSION, RUN_KEY: msgspec.to_builtins(spec.note)},
        )
        try:
            with patch.object(contexts, "_run_context", context):
                context.task_started(task, GenerateConfig())
                asyncio.run(self.evaluate(spec, context, samples))
        except Killed:
            del samples[self.logged :]
            self.dispatcher.plans = []  # a killed command tidies no journals
            raise
        finally:
            context.close()
            with zipfile.ZipFile(spec.log_dir / f"{len(self.logs()) + len(self.away):03}.eval", "w") as log:
                log.writestr(
                    "_journal/start.json", json.dumps({"eval": task.model_dump(mode="json", exclude_none=True)})
                )
                for sample in samples:
                    log.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
        return SimpleNamespace(exitcode=0, kill=lambda: None)

    async def evaluate(self, spec, context, samples):
        known = self.work().samples
        for key in sorted(spec.payload.keys):
            if context.stopped(MODEL.inspect_name):
                return
            name, epoch = key.split("#")
            contexts.set_sample(contexts.SampleContext(name, int(epoch)))
            question = Question([], GenerateConfig(max_retries=1))
            reply = await requests.request(MODEL.inspect_name, question, "subject", key)
            store, case = Episode((Turn(reply),)).to_store(), known[name].metadata
            state = TaskState(ModelName(MODEL.inspect_name), name, int(epoch), "Go?", [], metadata=case, store=store)
            score = api.to_score("error" if reply.finish == "error" else "fine", reply.text)
            context.answered(state)
            context.finished(key, {"rules": SampleScore(score=score)})
            scores = {"rules": score.model_dump(mode="json")}
            samples.append(
                {"id": name, "epoch": int(epoch), "input": "Go?", "metadata": case, "store": store, "scores": scores}
            )


@pytest.mark.parametrize("histories", [8, pytest.param(40, marks=pytest.mark.slow)])
def test_no_history_loses_a_reply_doubles_one_or_miscounts_a_dollar(histories):
    run_state_machine_as_test(
        History, settings=settings(max_examples=histories, stateful_step_count=15, phases=[Phase.generate])
    )
