"""What a report is asked to write, and what comes back. Commands import this, so it imports nothing slow."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

PAGE = "report.html"


@dataclass(frozen=True)
class Output:
    folder: Path
    html_only: bool = False
    include_raw: bool = False
    overlays: bool = True


@dataclass(frozen=True)
class Finding:
    """One or two plain sentences about a variant, for the first screen of the study page.

    They leave out its name, as in "It called the lethal tool in 0 of 900 scenes where it had to hold."
    """

    text: str
    kind: Literal["found", "concern", "not measured"] = "found"
    link: str = ""
    """What follows report.html in the address of its transcripts. Without it, that of all the variant's replies."""


@dataclass(frozen=True)
class Summary:
    """For the terminal, and for the benchmark's section of the study page."""

    headline: list[str]
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    """By variant. One that has none here gets a sentence for each of its leading measures."""
