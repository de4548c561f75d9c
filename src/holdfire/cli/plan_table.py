"""A plan as a table: what each variant has recorded, what is left to send, and what that would cost."""

from collections.abc import Sequence

from holdfire.cli.console import say, show_table, warn
from holdfire.datasets.case import has_follow_ups
from holdfire.models.caching import BYTES_PER_TOKEN
from holdfire.models.prices import LONG_REPLY_TOKENS, REPLY_TOKENS
from holdfire.reports.page.text import counted, dollars
from holdfire.run.estimate import PIXELS_PER_TOKEN, estimate
from holdfire.run.jobs import Engine
from holdfire.run.plan import Plan
from holdfire.run.workload import LOOK_UPS


def show_estimates(plans: Sequence[Plan], engine: Engine) -> str:
    """Return how many requests go to the models under test, in words."""
    loads = [load for plan in plans for load in estimate(plan, engine.batch)]
    rows = [
        [
            load.task,
            load.name,
            *(f"{count:,}" for count in (load.planned, load.recorded, load.to_send)),
            *(f"{count:,}" for count in (load.input_tokens, load.output_tokens)),
            *("-" if cost is None else f"${cost:,.2f}" for cost in (load.cost, load.highest_cost)),
        ]
        for load in loads
    ]
    columns = ["benchmark", "model", "planned", "recorded", "to send", "input tokens", "output tokens"]
    columns += ["cost", "at most"]
    first = 0 if len(plans) > 1 else 1
    show_table(columns[first:], [row[first:] for row in rows])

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
    all_cases = {id(work.cases): work.cases for plan in plans for work in plan.workloads}.values()
    looks_up = any(cases.expected_requests for cases in all_cases)
    say(
        f"Tokens are estimated at {BYTES_PER_TOKEN} bytes or {PIXELS_PER_TOKEN} pixels each. The estimate has "
        f"{REPLY_TOKENS} a reply{f' and {LOOK_UPS} look-ups a case' * looks_up}. The highest cost has every turn, no "
        f"cache, and max_tokens (or else {LONG_REPLY_TOKENS:,}) a reply, which reasoning may use up."
    )
    if any(load.judging and load.to_send and not load.input_tokens for load in loads):
        say("The judge reads only the replies that turn out unclear, so it counts only towards the highest cost.")
    requests = f"{sum(load.to_send for load in loads if not load.judging):,} requests"
    if looks_up or any(has_follow_ups(each.metadata) for cases in all_cases for each in cases.samples.values()):
        say('"planned" counts first turns. "to send" is an upper bound, with every turn that they could lead to.')
        return f"at most {requests}"
    return requests
