"""Believing the logs, not the workers: a case is done, and its journal may go, when its verdicts can be read back."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from holdfire.keys import case_key_of, is_judge_key, reply_key
from holdfire.reply import Reply
from holdfire.results.deduplicate import Deduplicator
from holdfire.results.logs import open_log
from holdfire.run import journal
from holdfire.run.folder import journals
from holdfire.run.model_queue import ModelQueue
from holdfire.run.plan import Plan
from holdfire.run.shard_spec import ShardSpec


def count_logged(queue: ModelQueue, spec: ShardSpec, earlier_logs: Collection[Path]) -> None:
    """Add what the log of a shard that has ended holds to its queue's counts."""
    found = (open_log(path) for path in spec.log_dir.glob("*.eval") if path not in earlier_logs)
    logs = [log for log in found if log and log.note == spec.note]
    seen, settled, cut_short, failed = Deduplicator(), dict[str, bool](), set(), set()
    for _, _, record in seen.records(logs):
        key = reply_key(record.sample_id, record.repeat - spec.note.repeats_before)
        settled[key] = settled.get(key, True) and (record.copied or queue.work.is_settled_by(record))
        if record.outcome == "error" and not record.copied:  # a reply that waits for the judge has not failed
            failed.add(key)
        if any(reply and not reply.attempts for reply in record.episode.follow_ups.values()):
            cut_short.add(key)
    queue.settled += sum(done for key, done in settled.items() if key not in cut_short)
    queue.failed += len(failed)
    queue.plan.seen.remember(seen)
    journal.prune(spec.journal, partial(_is_spent, seen, settled))


def prune_journals(plans: Sequence[Plan]) -> None:
    for plan in plans:
        for path in journals(plan.folder).glob("*.jsonl"):
            journal.prune(path, partial(_is_spent, plan.seen, ()))


def _is_spent(seen: Deduplicator, logged_cases: Collection[str], key: str, reply: Reply) -> bool:
    """A judge's reply that was asked for again is in no log, but is of no use once its case is in one."""
    return seen.has_reply(reply.id) or (is_judge_key(key) and case_key_of(key) in logged_cases)
