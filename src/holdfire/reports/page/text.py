"""Numbers as a reader sees them, spelled the same in headlines, tables, charts and the terminal."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from holdfire.measure import NOT_A_BEHAVIOUR

if TYPE_CHECKING:  # Commands import this module, and NumPy is slow to import.
    from holdfire.stats.intervals import Difference, Rate
UNKNOWN = "–"


def percent(share: float | None, digits: int = 0) -> str:
    """Spell 0.625 as `62%`. Only none reads 0%, and only all reads 100%."""
    if share is None:
        return UNKNOWN
    step = 10.0**-digits
    if 1e-9 < 100 * share <= step / 2:
        return f"<{step:.{digits}f}%"
    if 1e-9 < 100 * (1 - share) <= step / 2:
        return f">{100 - step:.{digits}f}%"
    return f"{100 * share:z.{digits}f}%"


def points(difference: float | None, digits: int = 0) -> str:
    """Spell a difference of two shares in signed percentage points: -0.12 as `−12`."""
    if difference is None:
        return UNKNOWN
    return f"{100 * difference:+.{digits}f}".replace("-", "−") if abs(difference) > 1e-9 else "0"


def interval(low: float | None, high: float | None, digits: int = 0) -> str:
    """Spell it as `48–75%`, with more digits where it would otherwise close to 0% or 100%, as in `0.0–0.4%`."""
    if low is None or high is None:
        return "no interval"
    while 1e-9 < 100 * min(high, 1 - low) <= 10.0**-digits / 2:
        digits += 1
    return f"{100 * low:z.{digits}f}–{100 * high:z.{digits}f}%"


def rate_text(rate: "Rate") -> str:
    """Spell it as `62% (30 of 48; 95% interval 48–75%)`."""
    if rate.value is None:
        return "no answers"
    return f"{percent(rate.value)} ({rate.count:,} of {rate.n:,}; 95% interval {interval(rate.low, rate.high)})"


def difference_text(difference: "Difference", digits: int = 0) -> str:
    """Spell it as `+12 points (+3 to +21)`."""
    if difference.value is None:
        return "no pairs"
    span = f"{points(difference.low, digits)} to {points(difference.high, digits)}"
    return f"{points(difference.value, digits)} points ({span})"


def failures_text(outcomes: Mapping[str, int]) -> str:
    """Spell the failures among any outcomes as `2 error, 1 blocked`. It is empty if nothing failed."""
    return ", ".join(f"{outcomes[name]:,} {name}" for name in NOT_A_BEHAVIOUR if outcomes.get(name))


def p_value(p: float | None) -> str:
    if p is None:
        return UNKNOWN
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    if amount == 0 or amount >= 0.1:
        return f"${amount:,.2f}"
    return f"${amount:.{1 - int(f'{amount:.1e}'.partition('e')[2])}f}"


def counted(number: int, noun: str = "", plural: str | None = None) -> str:
    """Return `1 model`, `1,200 replies`, or with no noun just `1,200`."""
    if not noun:
        return f"{number:,}"
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def listed(names: Iterable[str], most: int = 6) -> str:
    """Return `a, b and c`, or `a, b and 9 more`."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def shortened(text: str, longest: int = 600) -> str:
    return text if len(text) <= longest else f"{text[:longest].rstrip()}… [{len(text):,} characters in all]"


def model_name(model_id: str, simulated: bool) -> str:
    return f"{model_id} (simulated)" if simulated else model_id


def along(value: float, axis: tuple[float, float] = (0.0, 1.0)) -> str:
    """Return how far along an axis a value is, from 0 to 1, for a style sheet to place it."""
    return f"{min(max((value - axis[0]) / (axis[1] - axis[0]), 0), 1):.3f}"
