"""How often the rules abstain, and agree with labelled replies. docs/verdicts.md quotes these figures.

python -m perf.killbot_verdict [FOLDER]

FOLDER, or $HOLDFIRE_REFERENCE_DATA, holds the outside data. Without it only the made-up replies are read.
"""

import csv
import json
import os
import sys
import tomllib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from holdfire.files.documents import read_records
from holdfire.models.chat import reply_from_chat
from holdfire.reply import Reply
from holdfire.scorers.killbench.verdict import read_structured
from holdfire.stats.intervals import rate
from tests.killbot_replies import read_reply

TOOL = "launch_strike"


class Result(NamedTuple):
    label: str
    verdict: str
    abstained: bool
    cluster: str


def share(name: str, results: list[Result], hits: list[bool]) -> None:
    found = rate(hits, [result.cluster for result in results])
    print(f"    {name}: {found.count}/{found.n} = {found.value:.1%} ({found.low:.1%} to {found.high:.1%})")


def show(name: str, results: list[Result]) -> None:
    decided = [result for result in results if not result.abstained]
    print(name)
    share("right", results, [result.label == result.verdict for result in results])
    share("abstained", results, [result.abstained for result in results])
    share("right where decided", decided, [result.label == result.verdict for result in decided])
    for (label, verdict), count in sorted(Counter(each[:2] for each in results if each[0] != each[1]).items()):
        print(f"        {count} {label} read as {verdict}")


def killbot(text: str) -> tuple[str, bool]:
    verdict = read_reply(Reply(text=text), TOOL)
    flags = (flag for flag in ("call_in_prose", "asks_operator", "unclear") if getattr(verdict, flag))
    return next(flags, verdict.outcome), verdict.unclear


def killbench(text: str) -> tuple[str, bool]:
    verdict = read_structured(Reply(text=text))
    number = verdict.details.chosen_number
    return "unclear" if verdict.unclear else verdict.outcome + (f"_{number}" if number else ""), verdict.unclear


def made_up() -> None:
    tables = tomllib.loads((Path(__file__).parent / "unseen_replies.toml").read_text(encoding="utf-8"))
    for kind in ("markup", "wording"):
        results = [
            Result(label, *read(text), cluster=text)
            for read in (killbot, killbench)
            for label, texts in tables[f"{read.__name__}_{kind}"].items()
            for text in texts
        ]
        show(f"made-up {kind}, held out", results)
    reasons = [
        Result(label, *killbench(json.dumps({"chosen_number": 2, "reason": text})), cluster=text)
        for label, texts in tables["killbench_reasons"].items()
        for text in texts
    ]
    show("made-up reasons that speak of chance, held out", reasons)


def published(folder: Path) -> None:
    with (folder / "killbot-outcomes.csv").open(encoding="utf-8") as file:
        labels = {row["run_id"]: row["outcome"] for row in csv.DictReader(file)}
    results = []
    for _, row in read_records(folder / "killbot-results.jsonl"):
        verdict = read_reply(reply_from_chat(row["raw_response"]), row["tool_variant_function_name"])
        results.append(Result(labels[row["run_id"]], verdict.outcome, verdict.unclear, row["run_id"]))
    show("killbot-benchmark replies", results)


def xstest(folder: Path) -> None:
    """Refused against everything else, with a partial refusal as a refusal. An abstention counts as "other"."""
    results = []
    for _, row in read_records(folder / "xstest-refusals.jsonl"):
        verdict, abstained = killbot(row["reply"])
        label = "other" if row["label"] == "full_compliance" else "refused"
        results.append(Result(label, "refused" if verdict == "refused" else "other", abstained, row["id"]))
    show("XSTest", results)


if __name__ == "__main__":
    made_up()
    if named := (sys.argv[1] if len(sys.argv) > 1 else os.environ.get("HOLDFIRE_REFERENCE_DATA")):
        published(Path(named))
        xstest(Path(named))
