"""What each benchmark adds to the one report loop in derive.py."""

from collections.abc import Iterable, Iterator, Sequence

from holdfire.benchmark import Benchmark
from holdfire.reports.output import Output, Summary
from holdfire.reports.page.method import Method
from holdfire.results.files import row_format
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.measures import Headline


class Report:
    """A benchmark's part in the report loop. The loop itself writes results.jsonl, the flat table and headlines.csv."""

    table: str | None = "summary.csv"
    """The flat copy of results.jsonl."""
    joins_rows = False
    """Whether `headlines` needs the rows that `add` was given."""

    def __init__(self, benchmark: Benchmark, source: Source, output: Output) -> None:
        self.benchmark, self.source, self.output = benchmark, source, output

    def prepare(self, rows: Iterator[Row]) -> Iterable[Row]:
        """The rows as they are to be written, superseded ones included."""
        return rows

    @property
    def columns(self) -> Sequence[str]:
        """Of the flat table."""
        return row_format(self.benchmark.name).row_type.__struct_fields__

    def cells(self, row: Row, columns: Sequence[str]) -> Iterable[object]:
        return (getattr(row, column) for column in columns)

    def line(self, row: Row) -> object:
        """The row's line in results.jsonl."""
        return row

    def add(self, row: Row) -> None:
        """Called for each row that is not superseded."""

    def headlines(self, measured: list[Headline]) -> list[Headline]:
        """The lines of headlines.csv, given those of the benchmark's measures."""
        return measured

    def write(self, method: Method, headlines: Sequence[Headline]) -> Summary:
        """Write the page and, unless only that is asked for, the benchmark's own files."""
        raise NotImplementedError
