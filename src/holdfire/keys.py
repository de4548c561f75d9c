"""The keys under which the journal and the ledger name a case's turns and its judge's replies."""

from holdfire.reply import Reply


def reply_key(sample_id: str, epoch: int) -> str:
    return f"{sample_id}#{epoch}"


def turn_key(reply_key: str, after: Reply, follow_up: str = "") -> str:
    """The key of a later turn. It names the reply before it, so that it is never replayed after another."""
    return f"{reply_key}\0after {after.id} {follow_up}"


def is_judge_key(key: str) -> bool:
    return "\0" in key and "\0after " not in key


def judge_key(reply_key: str, question_hash: str) -> str:
    return f"{reply_key}\0{question_hash}"


def case_key_of(key: str) -> str:
    """The reply key of the first turn, from that of any turn or of the judge."""
    return key.partition("\0")[0]
