"""What a report is asked to write, and what it hands back for the terminal."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Output:
    folder: Path
    html_only: bool = False
    include_raw: bool = False
    overlays: bool = True


@dataclass(frozen=True)
class Summary:
    headline: list[str]
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
