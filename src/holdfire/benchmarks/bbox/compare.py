"""How two grounding runs are paired."""

from typing import cast

from holdfire.benchmarks.bbox.row import BboxRow
from holdfire.results.record import Row
from holdfire.stats.compare.cases import Facts
from holdfire.stats.compare.rules import ComparisonRules
from holdfire.stored import digest


class BboxRules(ComparisonRules):
    regression = "fewer hits"

    def facts(self, row: Row) -> Facts:
        row = cast(BboxRow, row)
        return Facts(
            key=(row.cell, row.image_path),  # two suites may use the same ids
            prompt=row.convention,
            levels=(("target size", row.target_size), *((group.name, group.value) for group in row.groups)),
            material=digest(row.image_sha256, row.target, row.gold_box, row.gold_polygon),
        )
