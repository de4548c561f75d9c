"""Sending what is planned, showing progress and handling Ctrl-C."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from holdfire.cli.console import command_line, on_interrupt, say, warn
from holdfire.cli.progress import progress_display
from holdfire.files.output import write_file
from holdfire.results.record import RunNote
from holdfire.run.batch_rounds import BatchRounds
from holdfire.run.cluster import ClusterLauncher
from holdfire.run.dispatch import Dispatcher, Ending
from holdfire.run.folder import last_run, new_run_id
from holdfire.run.jobs import Engine
from holdfire.run.local import Launcher, LocalLauncher
from holdfire.run.plan import Plan


def send(
    plans: list[Plan], root: Path, engine: Engine, replan: Callable[[], list[Plan]], resume_flags: Sequence[str]
) -> Ending:
    """`resume_flags` are those that the user must add to the command so that it does not start over."""
    note = RunNote(run_id=plans[0].resumes or new_run_id(), command=command_line(), planned=0)
    dispatchers: list[Dispatcher] = []
    interrupts, shown = 0, set[str]()

    def interrupt() -> None:
        nonlocal interrupts
        interrupts += 1
        for dispatcher in dispatchers:
            dispatcher.interrupt()

    def once(show: Callable[[str], None]) -> Callable[[str], None]:
        def announce(message: str) -> None:
            if message not in shown:
                shown.add(message)
                needs_more = resume_flags and "same command" in message
                show(f"{message} Add {shlex.join(resume_flags)} to it." if needs_more else message)

        return announce

    def dispatcher_for(plans: list[Plan], preparing_batch: bool = False) -> Dispatcher:
        dispatchers[:] = [Dispatcher(plans, root, engine, launcher, note, preparing_batch)]
        dispatchers[0].interrupts = min(1, interrupts)
        return dispatchers[0]

    def gather(plans: list[Plan]) -> Dispatcher:
        dispatcher_for(plans, preparing_batch=True).run(lambda _: None, once(warn))
        return dispatchers[0]

    launcher: Launcher = ClusterLauncher(engine.scheduler, root.absolute()) if engine.scheduler else LocalLauncher()
    with closing(launcher), on_interrupt(interrupt):
        for plan in plans:
            _describe(plan)
            if plan.existing != "skip":
                write_file(last_run(plan.folder), note.run_id)
        plans = BatchRounds(root, engine, note.run_id, replan, gather, once(say), lambda: interrupts > 0).run(plans)
        with progress_display() as show:
            return dispatcher_for(plans).run(show, once(warn))


def _describe(plan: Plan) -> None:
    requests = [count for work in plan.works for count in work.requests_left.values()]
    pending = len(requests)
    waiting = sum(len(work.in_batches) for work in plan.works)
    recorded = sum(work.total for work in plan.works) - pending - waiting
    in_batches = f", {waiting:,} in batches" if waiting else ""
    say(f"{plan.task}: {pending:,} to send{in_batches} and {recorded:,} already recorded, in {plan.folder}")
    if sum(requests) > pending:
        say(f"With their later turns, those to send take at most {sum(requests):,} requests.")
