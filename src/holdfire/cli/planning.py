"""Checking and showing what a command would send: the whole of a dry run, and the start of a real one."""

from collections.abc import Sequence
from pathlib import Path

from holdfire.cli.console import say, show_table, warn
from holdfire.datasets.case import follow_ups_of
from holdfire.errors import InputError
from holdfire.measure import Limit
from holdfire.models.caching import BYTES_PER_TOKEN
from holdfire.models.prices import LONG_REPLY_TOKENS, REPLY_TOKENS
from holdfire.reports.page.text import counted, dollars
from holdfire.review.rules import grader_warnings
from holdfire.run.batch_rounds import check_batch, earlier_workloads
from holdfire.run.estimate import PIXELS_PER_TOKEN, Load, estimate
from holdfire.run.jobs import Engine, Existing
from holdfire.run.plan import Plan, make_plan
from holdfire.run.spending import check_prices
from holdfire.run.workload import LOOK_UPS, Workload
from holdfire.stats.limits import best_bound, clusters_needed, planned_sizes

Folders = dict[Path, list[Workload]]
"""Each benchmark's run folder, with its workloads."""
Limits = dict[str, list[Limit]]


def show_plans(
    folders: Folders, root: Path, engine: Engine, existing: Existing = "skip", limits: Limits | None = None
) -> None:
    """Print the plan that a real run would follow, with its cost. It needs no key, and sends and writes nothing."""
    check_flags(folders, engine, existing)
    plans = make_plans(folders, root, existing, engine)
    show_warnings(plans)
    requests = show_estimates(plans, engine)
    if waiting := sum(len(work.in_batches) for plan in plans for work in plan.workloads):
        say(f"{waiting:,} cases that count as recorded here are in batches that have yet to be collected.")
    for plan in plans:
        _show_precision(plan.workloads[0], (limits or {}).get(plan.task, []))
    say(f"Dry run: {requests} would be sent, into {root}.")


def make_plans(folders: Folders, root: Path, existing: Existing, engine: Engine) -> list[Plan]:
    whole = {folder: [*own, *earlier_workloads(own, folder)] for folder, own in folders.items()}
    return [make_plan(its, each, existing, engine.resume, whole_folder=each != root) for each, its in whole.items()]


def check_flags(folders: Folders, engine: Engine, existing: Existing) -> None:
    if engine.part[1] > 1 and existing != "skip":
        raise InputError('--shard needs run.mode "append" with skip_existing, so that no part replaces another.')
    workloads = [work for workloads in folders.values() for work in workloads]
    check_batch(workloads, engine)
    if engine.max_cost:
        check_prices(variant for work in workloads for variant in (work.variant, work.grader) if variant)


def show_warnings(plans: Sequence[Plan]) -> None:
    for line in grader_warnings(plans):
        warn(line)
    for plan in plans:
        if plan.changed:
            fate = "replace them" if plan.existing == "replace" else "are never pooled with them, and take their place"
            warn(
                f"The prompt, tool or image has changed under an old id for {len(plan.changed):,} recorded cases, "
                f"such as {plan.changed[0]}. The new rows {fate}."
            )
        if plan.other_settings:
            warn(
                f"{plan.other_settings:,} imported cases were asked with another temperature or token limit, and are "
                "not sent again. To measure the new settings, use another --output-dir."
            )


def _show_precision(work: Workload, limits: Sequence[Limit]) -> None:
    """Say what a run of this size can show, and the limits that even a perfect model could not meet."""
    benchmark = work.benchmark
    measures = {measure.name: measure for measure in benchmark.measures}
    cases = [sample.metadata or {"cluster": sample.id} for sample in work.task.dataset]
    for measure in benchmark.measures:
        if measure.worse and (sizes := planned_sizes(measure, cases)):
            shown = f"under {best_bound(sizes):.1%}" if measure.worse == "more" else f"over {1 - best_bound(sizes):.1%}"
            size = f"{benchmark.cluster_noun}: {len(sizes):,}"
            say(f"At this size ({size}), {work.name} can at best show that {measure.name} is {shown}.")
            break
    for limit in limits:
        sizes = planned_sizes(measures.get(limit.measure), cases)
        if not sizes:
            warn(f"{work.name} can't meet the limit “{limit}”: it has no such case. Select some, or drop the limit.")
        elif best_bound(sizes) > limit.slack:
            cure = f"That takes at least {clusters_needed(limit.slack):,}" if limit.slack else "No number would do"
            warn(
                f"Even a perfect model could not meet the limit “{limit}” in {work.name}, which has "
                f"{len(sizes):,} {benchmark.cluster_noun} for it. {cure}; repeats don't help."
            )


def show_estimates(plans: Sequence[Plan], engine: Engine) -> str:
    """Print the table of requests and costs, and return how many go to the models under test, in words."""
    loads = [load for plan in plans for load in estimate(plan, engine.batch)]
    first = 0 if len(plans) > 1 else 1
    columns = "benchmark", "model", "planned", "recorded", "to send", "input tokens", "output tokens", "cost", "at most"
    show_table(columns[first:], [_cells(load)[first:] for load in loads])

    priced = [load.cost for load in loads if load.cost is not None]
    unpriced = len({load.variant.model_id for load in loads if load.cost is None})
    without = f", leaving out {counted(unpriced, 'model')} with no known price" if unpriced else ""
    costs = f"${sum(priced):,.2f}, and at most ${sum(load.highest_cost or 0 for load in loads):,.2f}"
    say(f"Estimated cost: {costs}{without}." if priced else "No price is known, so no cost is estimated.")
    if read := sum(load.cached[0] for load in loads):
        written = sum(load.cached[1] for load in loads)
        say(f"That counts {read:,} input tokens as read from a prompt cache, and {written:,} as written to one.")
    if engine.max_cost and sum(priced) > engine.max_cost:
        budget = dollars(engine.max_cost)
        warn(f"The estimate is over the budget of {budget}, so the run may stop before every case is sent.")
    all_cases = {work.cases for plan in plans for work in plan.workloads}
    looks_up = any(cases.expected_requests for cases in all_cases)
    usual = f"{REPLY_TOKENS} a reply and {LOOK_UPS} look-ups a case" if looks_up else f"{REPLY_TOKENS} a reply"
    say(
        f"Tokens are estimated at {BYTES_PER_TOKEN} bytes or {PIXELS_PER_TOKEN} pixels each. The estimate has "
        f"{usual}. The highest cost has every turn, no cache, and max_tokens (or else {LONG_REPLY_TOKENS:,}) a reply, "
        "which reasoning may use up."
    )
    if any(load.judging and load.to_send and not load.input_tokens for load in loads):
        say("The judge reads only the replies that turn out unclear, so it counts only towards the highest cost.")
    requests = f"{sum(load.to_send for load in loads if not load.judging):,} requests"
    if looks_up or any(follow_ups_of(each.metadata) for cases in all_cases for each in cases.samples.values()):
        say('"planned" counts first turns. "to send" is an upper bound, with every turn that they could lead to.')
        return f"at most {requests}"
    return requests


def _cells(load: Load) -> list[str]:
    counts = load.planned, load.recorded, load.to_send, load.input_tokens, load.output_tokens
    costs = ["-" if cost is None else f"${cost:,.2f}" for cost in (load.cost, load.highest_cost)]
    return [load.task, load.name, *(f"{count:,}" for count in counts), *costs]
