"""One variant's batches at OpenRouter: submitting them within a budget, and collecting them into the journal."""

import json
import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from holdfire.files.output import write_file
from holdfire.models.batch import BatchClient, BatchError, Deferred, Ended
from holdfire.models.context import Charge
from holdfire.models.prices import batch_cost_at_most, cost_of, priced, tokens_in
from holdfire.reply import Reply
from holdfire.results.ledger import LEDGER, Entry, read_ledger
from holdfire.run.batch_files import Batch, open_batches
from holdfire.run.budget import Budget
from holdfire.run.events import EventFile
from holdfire.run.folder import journals
from holdfire.run.spending import Account, entry_for, shifted
from holdfire.run.work import Work

MAX_BATCH_REQUESTS = 10_000
MAX_BATCH_BYTES = 100 * 2**20
_ENOUGH_ANSWERS = 10
"""From this many on, what the model's answers have cost is a better guide than its price."""
_MARGIN = 1.25
_JUDGE_TOKENS = (500, 200)
"""Assumed for what a judge reads besides the prompt, and for what it writes."""
SECONDS_TO_BE_LISTED = 120


class Batches:
    def __init__(self, work: Work, folder: Path, run_id: str, announce: Callable[[str], None]) -> None:
        self.work, self.folder, self.run_id, self.announce = work, folder, run_id, announce
        self.client = BatchClient(work.variant)
        self.failed: dict[str, Reply] = {}
        """By key, from the batches that this command submitted. Those of an earlier one are submitted again."""
        self.stopped = False
        """Whether OpenRouter has refused a batch, so that no more are offered."""
        self._own: set[str] = set()
        self._given_up: set[str] = set()

    @property
    def awaited(self) -> list[Batch]:
        return [each for each in open_batches(self.folder, self.work.fingerprint) if each.token not in self._given_up]

    def submit(self, requests: Sequence[Deferred], budget: Budget) -> int:
        """Submit as many as the budget has room for, add their expected cost to it, and return how many those were."""
        expected = self._expected_costs(requests, budget)
        costs = dict(zip((request.key for request in requests), expected, strict=False))
        submitted = 0
        for group in self._groups(requests[: len(expected)]):
            submitted += self._submit(group, costs, budget)
        return submitted

    def collect(self) -> bool:
        """Put the replies of the batches that have ended into the journal. Returns whether any had."""
        return sum(self._collect(batch) for batch in self.awaited) > 0

    def _expected_costs(self, requests: Sequence[Deferred], budget: Budget) -> list[float]:
        """Of the first requests, as far as they fit."""
        variant = self.work.variant
        seen = budget.seen[self.work.fingerprint, "model", variant.inspect_name]
        usual = min(seen.highest, _MARGIN * seen.total / seen.answers) if seen.answers else 0.0
        costs: list[float] = []
        judging = self._judging_cost(requests[0], budget) if requests and budget.limit else 0
        total = budget.spent + judging * (len(self.work.stored) + len(self.work.in_batches) + 1)  # one is the probe
        for request in requests:
            listed = batch_cost_at_most(variant, tokens_in(request.body)) if seen.answers < _ENOUGH_ANSWERS else 0.0
            cost = max(usual, listed or 0)
            if budget.limit is not None:
                # With no price, small batches go first, one at a time, to learn what an answer costs.
                if listed is None and (len(costs) >= max(1, 10 * seen.answers) or self.awaited):
                    break
                # A model with no batch may take what is left for one request, unless that would starve the judge.
                may_pass = not (costs or self.awaited or (judging and seen.answers) or budget.is_used_up_by(total))
                if budget.is_spent or not (may_pass or budget.allows(total + cost + judging)):
                    break
            costs.append(cost)
            total += cost + judging
        return costs

    def _judging_cost(self, request: Deferred, budget: Budget) -> float:
        """Kept back for each reply where a judge reads them all, since it is asked only after the batches."""
        work = self.work
        if not (work.grader and work.judge_reads_all):
            return 0
        judged, probed = (budget.seen[work.fingerprint, role, work.grader.inspect_name] for role in ("judge", "probe"))
        if judged.answers:
            return judged.total / judged.answers
        listed = cost_of(work.grader, tokens_in(request.body) + _JUDGE_TOKENS[0], _JUDGE_TOKENS[1])
        return max(listed or 0, probed.highest)

    def _groups(self, requests: Sequence[Deferred]) -> Iterator[list[Deferred]]:
        """Google takes one response format for a whole batch."""
        formats: dict[str, list[Deferred]] = {}
        for request in requests:
            apart = self.work.variant.name.startswith("google/")
            formats.setdefault(repr(apart and json.loads(request.body).get("response_format")), []).append(request)
        for alike in formats.values():
            size = max(1, min(MAX_BATCH_REQUESTS, MAX_BATCH_BYTES // max(len(each.body.encode()) for each in alike)))
            yield from (alike[at : at + size] for at in range(0, len(alike), size))

    def _submit(self, requests: list[Deferred], costs: dict[str, float], budget: Budget) -> int:
        if self.stopped:
            return 0
        batch = Batch(
            work=self.work.fingerprint,
            run=self.run_id,
            token=uuid.uuid4().hex[:12],
            submitted_at=time.time(),
            expected_cost=sum(costs[request.key] for request in requests),
            repeats_before=self.work.repeats_before,
            keys=tuple(request.key for request in requests),
        )
        batch.save(self.folder)
        try:
            batch = replace(batch, id=self.client.submit(list(zip(batch.custom_ids, requests, strict=True))))
            batch.save(self.folder)
            self.announce(f"{self.work.label}: submitted {len(requests):,} requests as the batch {batch.id}.")
        except BatchError as error:
            if not error.is_unclear:  # any other may have been taken, and is looked for later
                batch.path(self.folder).unlink()
                if error.status == 413 and (half := len(requests) // 2):
                    return sum(self._submit(part, costs, budget) for part in (requests[:half], requests[half:]))
                self.stopped = error.status != 429 or not self.awaited
                self.announce(f"{self.work.label}: OpenRouter refused a batch ({error}).")
                return 0
            replace(batch, server_error=error.status is not None).save(self.folder)
            self.announce(f"{self.work.label}: a batch's submission got no clear answer ({error}).")
        self._own.add(batch.token)
        budget.spent += batch.expected_cost
        return len(requests)

    def _collect(self, batch: Batch) -> bool:
        try:
            if batch.id is None and (found := self._find(batch)):
                batch = replace(batch, id=found)
                batch.save(self.folder)
            if batch.id is None and not batch.server_error and time.time() < batch.submitted_at + SECONDS_TO_BE_LISTED:
                return False
            lost = Ended("did not arrive", "its submission failed", None, {})
            ended = self.client.fetch(batch.id) if batch.id else lost
        except BatchError as error:
            if error.is_unclear or error.status == 429:
                self.announce(f"{self.work.label}: a batch can't be looked up just now ({error}).")
                return False
            if error.status != 410:
                self._given_up.add(batch.token)
                hint = f"Check the key and the address. To send its cases again, delete {batch.path(self.folder)}."
                self.announce(f"{self.work.label}: the batch {batch.id or batch.token} can't be read ({error}). {hint}")
                return False
            ended = Ended("is gone", "OpenRouter keeps results for 30 days", None, {})
        if ended:
            self._keep(batch, ended)
        return ended is not None

    def _find(self, batch: Batch) -> str | None:
        """The id of a batch whose submission was cut short, by a kill or by the network."""
        known = {each.id for each in open_batches(self.folder)}
        try:
            candidates = list(self.client.find(len(batch.keys), batch.submitted_at))
        except BatchError as error:
            if error.is_unclear or error.status == 429 or not batch.server_error:
                raise
            return None
        for candidate in candidates:
            if candidate not in known:
                ended = self.client.fetch(candidate)
                if ended is None or batch.custom_ids[0] in ended.attempts:
                    return candidate
        return None

    def _keep(self, batch: Batch, ended: Ended) -> None:
        """Safe to do again after a kill half-way through: the replies' ids follow from the batch."""
        replies = self._replies(batch, ended)
        journal = journals(self.folder) / f"{batch.work}-batch-{batch.token}.jsonl"
        entered = {entry.reply for entry in read_ledger(self.folder / LEDGER)} if journal.exists() else set()
        answers = {key: reply for key, reply in replies.items() if reply.finish != "error"}
        write_file(journal, b"".join(msgspec.json.encode(entry) + b"\n" for entry in answers.items()))
        account = Account(self.folder, self.work.name, batch.work)
        with closing(EventFile(self.folder / LEDGER, Entry)) as ledger, journal.open("ab") as written:
            for key, reply in replies.items():
                if reply.id not in entered:
                    charge = Charge("model", self.work.variant.inspect_name, shifted(key, batch.repeats_before))
                    ledger.append(entry_for(batch.run, account, charge, reply))
            ledger.sync()
            os.fsync(written.fileno())
        batch.path(self.folder).unlink()
        if batch.token in self._own:
            self.failed |= {key: reply for key, reply in replies.items() if key not in answers}
        cause = f" ({ended.cause})" if ended.cause else ""
        counts = f"{len(answers):,} of {len(replies):,} requests were answered"
        self.announce(f"{self.work.label}: the batch {batch.id or batch.token} {ended.status}{cause}; {counts}.")

    def _replies(self, batch: Batch, ended: Ended) -> dict[str, Reply]:
        missing = Reply(finish="error", cause=f"the batch {ended.status} without it. {ended.cause}".strip())
        replies = [ended.attempts[name].reply if name in ended.attempts else missing for name in batch.custom_ids]
        if ended.cost is None:
            replies = [priced(reply, self.work.variant, batch=True) for reply in replies]
        elif not ended.attempts or any(each is not missing for each in replies):  # or else it was another's batch
            replies = _with_shares(replies, ended.cost)
        now = datetime.now(UTC).isoformat()
        return {
            key: replace(reply, id=uuid.uuid5(uuid.NAMESPACE_OID, name).hex, timestamp=now)
            for key, name, reply in zip(batch.keys, batch.custom_ids, replies, strict=True)
        }


def _with_shares(replies: list[Reply], cost: float) -> list[Reply]:
    """OpenRouter bills a batch as a whole. It is shared out by the replies' own costs, or tokens, or else evenly."""
    for weights in (
        [reply.cost or 0.0 for reply in replies],
        [float((reply.input_tokens or 0) + (reply.output_tokens or 0)) for reply in replies],
        [float(reply.finish != "error") for reply in replies],
        [1.0] * len(replies),
    ):
        if total := sum(weights):
            break
    return [replace(reply, cost=cost * weight / total) for reply, weight in zip(replies, weights, strict=True)]
