"""What a report is asked to write. Commands import this, so it imports nothing slow."""

from dataclasses import dataclass
from pathlib import Path

PAGE = "report.html"
INDEX = "index.html"


@dataclass(frozen=True)
class Output:
    folder: Path
    html_only: bool = False
    include_raw: bool = False
    overlays: bool = True
