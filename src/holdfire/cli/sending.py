"""Sending what is planned, showing progress and handling Ctrl-C."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

from holdfire.cli.console import command_line, on_interrupt, say, warn
from holdfire.cli.progress import progress_display
from holdfire.files.output import write_file
from holdfire.results.record import RunNote
from holdfire.run.batch_rounds import BatchRounds
from holdfire.run.dispatch import Dispatcher, Ending
from holdfire.run.folder import last_run, new_run_id
from holdfire.run.invocation import Invocation
from holdfire.run.jobs import Engine
from holdfire.run.launch import ClusterLauncher, Launcher
from holdfire.run.plan import Plan


def send(plans: list[Plan], root: Path, engine: Engine, resume_flags: Sequence[str]) -> Ending:
    """`resume_flags` are those that the user must add to the command so that it does not start over."""

    def once(show: Callable[[str], None]) -> Callable[[str], None]:
        more = f" Add {shlex.join(resume_flags)} to it." if resume_flags else ""
        return cache(lambda message: show(message + more * ("same command" in message)))

    note = RunNote(run_id=plans[0].resumes or new_run_id(), command=command_line(), planned=0)
    launcher = ClusterLauncher(engine.scheduler, root.absolute()) if engine.scheduler else Launcher()
    command = Invocation(root, engine, launcher, note, once(say), once(warn))
    with closing(launcher), on_interrupt(command.interrupt):
        for plan in plans:
            _describe(plan)
            if plan.existing != "skip":
                write_file(last_run(plan.folder), note.run_id)
        plans = BatchRounds(plans, command).run()
        with progress_display() as show:
            return Dispatcher(plans, command).run(show)


def _describe(plan: Plan) -> None:
    requests = [count for work in plan.workloads for count in work.requests_left.values()]
    pending = len(requests)
    waiting = sum(len(work.in_batches) for work in plan.workloads)
    recorded = sum(work.total for work in plan.workloads) - pending - waiting
    in_batches = f", {waiting:,} in batches" if waiting else ""
    say(f"{plan.task}: {pending:,} to send{in_batches} and {recorded:,} already recorded, in {plan.folder}")
    if sum(requests) > pending:
        say(f"With their later turns, those to send take at most {sum(requests):,} requests.")
