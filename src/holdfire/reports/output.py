"""What a report is asked to write, and what comes back. Commands import this, so it imports nothing slow."""

from dataclasses import dataclass, field
from pathlib import Path

PAGE = "report.html"
INDEX = "index.html"


@dataclass(frozen=True)
class Output:
    folder: Path
    html_only: bool = False
    include_raw: bool = False
    overlays: bool = True


@dataclass(frozen=True)
class Summary:
    """What a command prints."""

    headline: list[str]
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
