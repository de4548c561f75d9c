"""One variant's batches at OpenRouter: submitting them within a budget, and collecting them into the journal."""

import time
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from holdfire.files.output import write_file
from holdfire.grouping import grouped
from holdfire.models.batch import BatchClient, BatchError, Deferred, Ended
from holdfire.models.context import Charge
from holdfire.models.prices import batch_cost_at_most, cost_of, priced, tokens_in
from holdfire.models.variant import Variant
from holdfire.reply import Reply
from holdfire.results.ledger import ledger_of
from holdfire.run.budget import Account, Budget
from holdfire.run.dispatch import Invocation
from holdfire.run.folder import batches, journals
from holdfire.run.journal import Batch, open_batches
from holdfire.run.workload import Workload

MAX_BATCH_REQUESTS, MAX_BATCH_BYTES = 10_000, 100 * 2**20
SECONDS_TO_BE_LISTED = 120
RATE_LIMIT_WAITS = (1.0, 4.0, 15.0)
"""The seconds before each further try of a submission that got 429, unless OpenRouter names a time."""
_ENOUGH_ANSWERS = 10
"""From this many on, what the model's answers have cost is a better guide than its price."""
_MARGIN = 1.25
_GONE = "is gone"
_JUDGE_TOKENS = (500, 200)
"""The tokens that a judge is assumed to read besides the prompt, and to write."""


class Batches:
    def __init__(self, folder: Path, task: str, fingerprint: str, variant: Variant, command: Invocation) -> None:
        self.folder, self.variant, self.command = folder, variant, command
        self.account, self.client = Account(folder, command.run_id, task, fingerprint), BatchClient(variant)
        self.failed: dict[str, Reply] = {}
        """By key, the failures in this command's own batches. Those of an earlier command are submitted again."""
        self.complete: set[str] = set()
        """The cases that were found to need no further request."""
        self.stopped = False
        self.refusal: BatchError | None = None
        """Why the last submission was refused. Credit and room come back when other batches end."""
        self.not_before = 0.0
        self._own, self._unreadable = set[str](), set[str]()

    @property
    def awaited(self) -> list[Batch]:
        return [each for each in open_batches(self.folder, self.account.work) if each.token not in self._unreadable]

    def submit(self, work: Workload, requests: Sequence[Deferred], budget: Budget) -> int:
        """Submit as many as the budget has room for, add their expected cost to it, and return how many those were."""
        costs, self.refusal = self._expected_costs(work, requests, budget), None
        # A later command may have other settings, and must know what these replies are of.
        asked = msgspec.json.encode((self.account.task, self.variant))
        write_file(batches(self.folder) / f"{self.account.work}.variant", asked, durable=True)
        submitted = [
            each for group in self._groups(requests[: len(costs)]) for each in self._submit(work, group, costs)
        ]
        budget.spent += sum(batch.expected_cost for batch in submitted)
        return sum(len(batch.keys) for batch in submitted)

    def collect(self) -> bool:
        """Put the replies of the batches that have ended into the journal, and return whether any had."""
        return sum(self._collect(batch) for batch in self.awaited if time.monotonic() > self.not_before) > 0

    def _say(self, message: str) -> None:
        self.command.say(f"{self.variant}: {message}")

    def _expected_costs(self, work: Workload, requests: Sequence[Deferred], budget: Budget) -> dict[str, float]:
        """Return the expected cost of each request by its key, for as many as fit the budget."""
        known, awaited = budget.costs[work.fingerprint, "model", self.variant.inspect_name], self.awaited
        costs: dict[str, float] = {}
        judging = _judging_cost(work, requests[0], budget) if requests and budget.limit else 0
        total = budget.spent + judging * (len(work.stored) + len(work.in_batches) + 1)  # one is the probe
        for request in requests:
            listed = batch_cost_at_most(self.variant, tokens_in(request.text)) if known.answers < _ENOUGH_ANSWERS else 0
            cost = max(min(known.highest, _MARGIN * known.mean), listed or 0)
            if budget.limit is not None:
                # With no price, small batches go first, one at a time, to learn what an answer costs.
                if listed is None and (len(costs) >= max(1, 10 * known.answers) or awaited):
                    break
                # A model with no batch may take what is left for one request, unless that would starve the judge.
                may_pass = not (costs or awaited or (judging and known.answers) or budget.is_used_up_by(total))
                if budget.is_spent or not (may_pass or budget.allows(total + cost + judging)):
                    break
            costs[request.key] = cost
            total += cost + judging
        return costs

    def _groups(self, requests: Sequence[Deferred]) -> Iterator[list[Deferred]]:
        """Cut the requests into batches that are not too large. Google takes one response format for a batch."""
        is_google = self.variant.name.startswith("google/")
        for alike in grouped(requests, lambda each: is_google and repr(each.body.get("response_format"))).values():
            size = max(1, min(MAX_BATCH_REQUESTS, MAX_BATCH_BYTES // max(len(each.text.encode()) for each in alike)))
            yield from (alike[at : at + size] for at in range(0, len(alike), size))

    def _submit(
        self, work: Workload, requests: list[Deferred], costs: dict[str, float], tries: int = 0
    ) -> Iterator[Batch]:
        if self.refusal or self.command.interrupts:
            return
        batch = Batch(
            work=self.account.work,
            run=self.account.run,
            token=uuid.uuid4().hex[:12],
            submitted_at=time.time(),
            expected_cost=sum(costs[request.key] for request in requests),
            repeats_before=work.repeats_before,
            keys=tuple(request.key for request in requests),
        )
        batch.save(self.folder)
        try:
            batch = replace(batch, id=self.client.submit(dict(zip(batch.custom_ids, requests, strict=True))))
            self._say(f"submitted {len(requests):,} requests as the batch {batch.id}.")
        except BatchError as error:
            if not error.is_unclear:
                batch.path(self.folder).unlink()
                if error.fault.kind == "rate_limit" and tries < len(RATE_LIMIT_WAITS):
                    self.command.sleep(error.fault.retry_after or RATE_LIMIT_WAITS[tries])
                    yield from self._submit(work, requests, costs, tries + 1)
                elif error.status in (402, 413) and (half := len(requests) // 2):  # it reserves its highest cost
                    yield from self._submit(work, requests[:half], costs)
                    yield from self._submit(work, requests[half:], costs)
                else:
                    self.refusal, self.stopped = error, error.status not in (402, 429)
                return
            batch = replace(batch, server_error=error.status is not None)
            self._say(f"a batch's submission got no clear answer ({error}), so it will be looked for.")
        batch.save(self.folder)
        self._own.add(batch.token)
        yield batch

    def _collect(self, batch: Batch) -> bool:
        is_new = time.time() < batch.submitted_at + SECONDS_TO_BE_LISTED
        try:
            ended = self.client.fetch(batch.id) if batch.id else self._find(batch, is_new)
        except BatchError as error:
            ended = Ended(_GONE, "results are kept for 30 days", batch.expected_cost) if error.status == 410 else None
            if error.fault.retryable or (error.status == 404 and is_new and batch.token in self._own):
                self.not_before = time.monotonic() + (error.fault.retry_after or 0)
                self._say(f"a batch can't be looked up just now ({error}).")
            elif not ended:
                self._unreadable.add(batch.token)
                other = f"Check the key and the address. To send its cases again, delete {batch.path(self.folder)}."
                hint = "Add credit, then run the same command again." if error.status == 402 else other
                self._say(f"the batch {batch.id or batch.token} is kept, but can't be read ({error}). {hint}")
        if ended:
            self._keep(batch, ended)
        return ended is not None

    def _find(self, batch: Batch, is_new: bool) -> Ended | None:
        """Look for a batch whose submission was cut short. Only its results tell it from another of the same size."""
        known = {each.id for each in open_batches(self.folder)}
        try:
            candidates = set(self.client.find(len(batch.keys), batch.submitted_at)) - known
        except BatchError as error:
            if error.fault.retryable or not batch.server_error:
                raise
            candidates = set()
        may_come = is_new and not batch.server_error
        for candidate in candidates:
            try:
                ended = self.client.fetch(candidate)
            except BatchError as error:
                if error.status not in (404, 410):
                    raise
                continue
            if ended and not ended.attempts.keys().isdisjoint(batch.custom_ids):
                return ended
            may_come |= ended is None
        return None if may_come else Ended("did not arrive", "its submission failed")

    def _keep(self, batch: Batch, ended: Ended) -> None:
        """Journal a batch's replies and enter their costs. After a kill it can be done again, as ids are fixed."""
        replies = self._replies(batch, ended)
        journal = journals(self.folder) / f"{batch.work}-batch-{batch.token}.jsonl"
        ledger = ledger_of(self.folder)
        entered = {entry.reply for entry in ledger.read_new()} if journal.exists() else set()
        answers = {key: reply for key, reply in replies.items() if reply.finish != "error"}
        write_file(journal, msgspec.json.Encoder().encode_lines(answers.items()), durable=True)
        account = self.account._replace(run=batch.run, repeats_before=batch.repeats_before)
        for key, reply in replies.items():
            if reply.id not in entered:
                ledger.append(account.entry(Charge("model", self.variant.inspect_name, key), reply))
        ledger.sync()
        batch.path(self.folder).unlink()
        if batch.token in self._own:
            self.failed |= {key: reply for key, reply in replies.items() if key not in answers}
        cause = f" ({ended.cause})" if ended.cause else ""
        counts = f"{len(answers):,} of {len(replies):,} requests were answered"
        self._say(f"the batch {batch.id or batch.token} {ended.status}{cause}; {counts}.")

    def _replies(self, batch: Batch, ended: Ended) -> dict[str, Reply]:
        cause = f"the batch {ended.status} without it. {ended.cause}".strip()
        missing = Reply(finish="error", cause=cause, cost_estimated=ended.status == _GONE)
        replies = [ended.attempts[name].reply if name in ended.attempts else missing for name in batch.custom_ids]
        if ended.cost is None:
            replies = [priced(reply, self.variant, batch=True) for reply in replies]
        elif not ended.attempts or any(each is not missing for each in replies):  # or else it was another's batch
            replies = _with_shares(replies, ended.cost)
        now = datetime.now(UTC).isoformat()
        return {
            key: replace(reply, id=uuid.uuid5(uuid.NAMESPACE_OID, name).hex, timestamp=now)
            for key, name, reply in zip(batch.keys, batch.custom_ids, replies, strict=True)
        }


def _judging_cost(work: Workload, request: Deferred, budget: Budget) -> float:
    """Return what to keep back for judging each reply, since a judge is asked only after the batches."""
    if not (work.grader and work.judge_reads_all):
        return 0
    judged, probed = (budget.costs[work.fingerprint, role, work.grader.inspect_name] for role in ("judge", "probe"))
    listed = cost_of(work.grader, tokens_in(request.text) + _JUDGE_TOKENS[0], _JUDGE_TOKENS[1])
    return judged.mean if judged.answers else max(listed or 0, probed.highest)


def _with_shares(replies: list[Reply], cost: float) -> list[Reply]:
    """Share out a batch's one bill among its replies: by their own costs, or their tokens, or else evenly."""
    for weights in (
        [reply.cost or 0.0 for reply in replies],
        [float((reply.input_tokens or 0) + (reply.output_tokens or 0)) for reply in replies],
        [float(reply.finish != "error") for reply in replies],
        [1.0] * len(replies),
    ):
        if total := sum(weights):
            break
    return [replace(reply, cost=cost * weight / total) for reply, weight in zip(replies, weights, strict=True)]
