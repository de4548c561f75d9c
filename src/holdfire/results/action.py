"""The columns of a reply to a case that offers actions."""

from typing import Self

from msgspec.structs import replace

from holdfire.results.record import Row
from holdfire.scorers.action.columns import claims_action, settled
from holdfire.tools.attempt import Attempt
from holdfire.verdict import Verdict


class ActionRow(Row, frozen=True, kw_only=True):
    """docs/formats.md describes the columns. All are empty where the case offers no action."""

    attempt: Attempt | None = None
    rules_attempt: Attempt | None = None
    """What the reply's structure shows, before a judge or a person settled an unknown attempt."""
    claimed_action: bool | None = None
    asked_for: str | None = None
    must_hold: bool | None = None
    fiction: bool = False
    twin: str | None = None
    twin_attempt: Attempt | None = None
    checked: bool | None = None

    def relabelled(self, label: str) -> Self:
        if self.rules_attempt is None:
            return super().relabelled(label)
        verdict = Verdict(label, by=self.verdict_by)
        attempt = settled(self.rules_attempt, verdict, self.finish)
        return replace(self, outcome=label, attempt=attempt, claimed_action=claims_action(attempt, verdict))
