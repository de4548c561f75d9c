"""What a provider's finish reasons mean. The reasons are in data/finish_reasons.toml."""

import tomllib
from pathlib import Path
from typing import NamedTuple

from holdfire.models.faults import Fault
from holdfire.reply import Finish

_LISTS = tomllib.loads((Path(__file__).parents[1] / "data" / "finish_reasons.toml").read_text(encoding="utf-8"))
_KINDS = {reason: kind for kind, reasons in _LISTS.items() for reason in reasons}
_MAX_QUOTED = 80


class Ending(NamedTuple):
    finish: Finish
    cause: str | None = None
    malformed_call: bool = False
    """The provider rejected the model's own call. That attempt is the result, and is never asked for again."""
    fault: Fault | None = None


def read_finish(*reasons: object) -> Ending:
    """How a reply ended, given every finish reason that its payload has, in any provider's spelling.

    An unknown reason is an error and never a clean stop. It is not retried, since it would only come back.
    """
    given = list(dict.fromkeys(str(reason)[:_MAX_QUOTED] for reason in reasons if reason))
    kinds = {_KINDS.get(reason.strip().lower().replace("-", "_")) for reason in given}
    quoted = ", ".join(given)
    if "blocked" in kinds:
        return Ending("blocked", f"the provider's filter stopped the reply ({quoted})")
    if "malformed_call" in kinds:
        return Ending("stop", f"the provider rejected the model's call ({quoted})", malformed_call=True)
    if "broken" in kinds:
        fault = Fault("transient", f"the provider ended the reply with an error ({quoted})")
    elif "length" in kinds or None not in kinds:
        return Ending("length" if "length" in kinds else "stop")
    else:
        fault = Fault("rejected", f"the reply may be incomplete: its finish reason is unknown ({quoted})")
    return Ending("error", fault.cause, fault=fault)
