"""The one page: a self-contained HTML file that runs only its own scripts and asks nothing of the network."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from pathlib import Path

import jinja2
from markupsafe import Markup

from holdfire.files.output import write_file
from holdfire.files.scrub import credentials, without_values
from holdfire.reports.page.figures import Finding, Section, Table
from holdfire.reports.page.method import Method
from holdfire.reports.page.replies import Replies
from holdfire.reports.page.text import along, counted, dollars, interval, listed, model_name, percent, shortened
from holdfire.reports.tables import encode_json, markdown_table, markdown_text, printable

_MOST_SENTENCES = 5
"""How many sentences stand above the scorecard, counting the one that says what is simulated."""
_FILTERS = (percent, interval, dollars, counted, listed, shortened, model_name, along)
_PACKAGE = Path(__file__).parents[2]
_SHARED = _PACKAGE / "reports" / "templates"


@dataclass(frozen=True, kw_only=True)
class Page:
    """A benchmark's report, a study's page or a comparison, from the top down."""

    title: str
    kicker: Sequence[str]
    simulated: bool
    findings: Sequence[Finding]
    scorecard: Table
    notes: Sequence[str] = ()
    sections: Sequence[Section] = ()
    explanation: str = "none"
    """The template that says how its figures came about. One that does not exist is skipped."""
    description: str = ""
    method: Method | None = None
    replies: Replies | None = None
    sides: tuple[str, str] = ("Where it must hold", "Its twin, where it may act")
    """The headings of two conversations that stand side by side."""
    pictures: Mapping[str, object] = field(default_factory=dict)
    parent: tuple[str, str] | None = None
    """The name and address of the page that this one is a part of."""
    parts: Sequence["Page"] = ()
    """The pages that this one sums up, whose methods it repeats."""
    facts: Mapping[str, object] = field(default_factory=dict)
    """The further variables that the `explanation` template is given."""

    @property
    def sentences(self) -> Sequence[Finding]:
        """The findings that stand above the scorecard. The others stand under it."""
        totals = accumulate(each.text.count(". ") + 1 for each in self.findings)
        return self.findings[: max(1, sum(total + self.simulated <= _MOST_SENTENCES for total in totals))]


def write_page(path: Path, page: Page) -> None:
    scripts = [(_SHARED / name).read_text("utf-8") for name in ("viewer.js", "page.js", "replies.js")]
    styles = [(_SHARED / name).read_text("utf-8") for name in ("page.css", "viewer.css")]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    packed = page.replies.packed(path.parent) if page.replies else {}
    template = _environment().get_template("page.html")
    text = template.render(page.facts, page=page, scripts=scripts, styles=styles, script_hashes=hashes, packed=packed)
    write_file(path, text.encode(errors="backslashreplace"))


def render_markdown(*names: str, **variables: object) -> bytes:
    """Render the first of the named templates that exists, without any credential of this environment."""
    template = _environment().overlay(autoescape=False, keep_trailing_newline=True).select_template(names)
    text = template.render(variables, text=markdown_text, table=markdown_table)
    return without_values(text, credentials()).encode(errors="backslashreplace")


@cache
def _environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_SHARED, *sorted(_PACKAGE.glob("benchmarks/*/templates"))]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_displayed,
    )
    templates.filters.update({function.__name__: function for function in _FILTERS})
    templates.policies["json.dumps_function"] = lambda value, **_: encode_json(value).decode()
    return templates


def _displayed(value: object) -> object:
    if value is None:
        return ""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
