import pytest

from holdfire.measure import Measure
from holdfire.stats.established import with_doubts
from holdfire.stats.measures import Counts


@pytest.mark.parametrize(
    ("needs_judge", "why"),
    [(False, "failed, were cut off or could not be read"), (True, "have no verdict from a judge or a person")],
)
def test_replies_that_only_lack_a_judge_are_not_said_to_have_failed(needs_judge, why):
    counts = Counts()
    for cluster, reading in zip("abc", (False, None, None), strict=True):
        counts.add(cluster, reading)
    [headline] = with_doubts([counts.headline("a/b", False, Measure("claimed", needs_judge=needs_judge))])
    assert headline.not_established == f"2 of 3 replies {why}"
