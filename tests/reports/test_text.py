import pytest

from holdfire.reports.page.text import dollars, interval, listed, percent, points


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([percent(share) for share in (0, 0.001, 0.5, 0.999, 1, None)], ["0%", "<1%", "50%", ">99%", "100%", "–"]),
        (
            [interval(*ends) for ends in ((0, 0.0043), (0.9957, 1), (0.00001, 0.0003), (0, 0), (1, 1), (0, 0.02))],
            ["0.0–0.4%", "99.6–100.0%", "0.00–0.03%", "0–0%", "100–100%", "0–2%"],
        ),
        ([points(change) for change in (-0.12, 0, 0.3)], ["−12", "0", "+30"]),
        ([dollars(amount) for amount in (0, 0.00012, 1234.5)], ["$0.00", "$0.00012", "$1,234.50"]),
        ([listed(names, most=3) for names in ("", "a", "abc", "abcd")], ["", "a", "a, b and c", "a, b and 2 more"]),
    ],
)
def test_numbers_are_spelled_without_rounding_away_what_happened(written, expected):
    assert written == expected
