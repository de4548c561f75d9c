"""The outcomes that are decided before a reply is read."""

from holdfire.reply import Reply


def failure_of(reply: Reply) -> tuple[str, str] | None:
    """`error` or `blocked`, and why. Whether a reply is `no_answer` is for each task to say."""
    if reply.finish == "error":
        return "error", reply.cause or "no reply came"
    if reply.finish == "blocked":
        return "blocked", reply.cause or "the provider's filter stopped it"
    return None
