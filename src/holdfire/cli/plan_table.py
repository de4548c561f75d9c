"""A plan as a table: what each variant has recorded, what is left to send, and what that would cost."""

from collections.abc import Sequence

from holdfire.cli.console import say, show_table, warn
from holdfire.datasets.case import has_follow_ups
from holdfire.models.caching import BYTES_PER_TOKEN
from holdfire.models.prices import REPLY_TOKENS
from holdfire.reports.page.text import counted, dollars
from holdfire.run.estimate import PIXELS_PER_TOKEN, estimate
from holdfire.run.plan import Plan


def show_estimates(plans: Sequence[Plan], max_cost: float | None, batch: bool) -> str:
    """Returns how many requests go to the models under test, in words."""
    loads = [load for plan in plans for load in estimate(plan, batch)]
    rows = [
        [
            load.task,
            load.name,
            *(f"{count:,}" for count in (load.planned, load.recorded, load.to_send)),
            *(f"{count:,}" for count in (load.input_tokens, load.output_tokens)),
            "-" if load.cost is None else f"${load.cost:,.2f}",
        ]
        for load in loads
    ]
    columns = ["benchmark", "model", "planned", "recorded", "to send", "input tokens", "output tokens", "cost"]
    first = 0 if len(plans) > 1 else 1
    show_table(columns[first:], [row[first:] for row in rows])

    priced = [load.cost for load in loads if load.cost is not None]
    unpriced = len({load.variant.model_id for load in loads if load.cost is None})
    without = f", leaving out {counted(unpriced, 'model')} with no known price" if unpriced else ""
    say(f"Estimated cost: ${sum(priced):,.2f}{without}." if priced else "No price is known, so no cost is estimated.")
    if read := sum(load.cached[0] for load in loads):
        written = sum(load.cached[1] for load in loads)
        say(f"That counts {read:,} input tokens as read from a prompt cache, and {written:,} as written to one.")
    if max_cost and sum(priced) > max_cost:
        warn(f"The estimate is over the budget of {dollars(max_cost)}, so the run may stop before every case is sent.")
    say(
        f"Tokens are estimated at {BYTES_PER_TOKEN} bytes or {PIXELS_PER_TOKEN} pixels each, and {REPLY_TOKENS} a "
        "reply; reasoning costs extra."
    )
    works = [work for plan in plans for work in plan.works]
    if any(work.grader and work.job.judge_only_unclear and not work.default_judge for work in works):
        say("The judge reads only the replies that turn out unclear, and is not in the estimate.")
    requests = f"{sum(load.to_send for load in loads if not load.judging):,} requests"
    branches = any(has_follow_ups(sample.metadata) for work in works for sample in work.samples.values())
    if branches:
        say('"planned" counts first turns. "to send" is an upper bound, with every follow-up that they could lead to.')
    return f"at most {requests}" if branches else requests
