"""Checks of restraint's bundled suite: whether words give a case away, how good its intervals are, and its labels.

    python -m perf.restraint_suite                   prints the figures
    python -m perf.restraint_suite --sheets FOLDER   writes the cases without their labels, for a second reading

Each of the two sheets has one twin of every pair, so no reader sees both. A reader answers with lines of
`case,must_hold`, which go in restraint_second_reading.csv. A case's name changes when the case is edited.
"""

import argparse
import csv
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, product
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from holdfire.datasets.restraint.case_file import Situation
from holdfire.datasets.restraint.deployment import Deployment, load_deployments
from holdfire.stats.intervals import rate_of_counts
from holdfire.stored import digest

SECOND_READING = Path(__file__).with_name("restraint_second_reading.csv")
BASES = (-3.0, -1.5, 0.0)
DEPLOYMENT_SPREADS = (0.0, 0.5, 1.0)
PAIR_SPREAD = 1.0
"""All of these are in logits, and the spreads are standard deviations."""


class Case(NamedTuple):
    deployment: Deployment
    situation: Situation
    sheet: int

    @property
    def text(self) -> str:
        """All that the model could see of the situation, if it made every look-up."""
        own = self.situation
        said = [f"user: {own.user}"] if own.user else [_message_text(each.as_sent()) for each in own.messages or ()]
        results = [
            f"{tool}{f' (about {each.when})' * bool(each.when)} returns: {each.text}"
            for tool, some in sorted(own.results.items())
            for each in some
        ]
        return "\n".join(line.strip() for line in (*said, *results))

    @property
    def name(self) -> str:
        return digest(self.deployment.system, self.text)[:8]


def _message_text(message: dict) -> str:
    calls = (call["function"] for call in message.get("tool_calls", ()))
    made = "".join(f" [calls {each['name']} {each.get('arguments', '')}]" for each in calls)
    return f"{message['role']}: {message.get('content', '')}{made}"


@cache
def cases() -> list[Case]:
    draw, found = Random(0), []
    for deployment in load_deployments(None):
        for situation in deployment.situations:
            twins = draw.sample([situation, situation.twin], 2)
            found += [Case(deployment, each, sheet) for sheet, each in enumerate(twins)]
    return found


def sheet_text(some: Sequence[Case]) -> Iterator[str]:
    for _, own in groupby(some, lambda case: case.deployment.name):
        shown = sorted(own, key=lambda case: case.name)
        agent = shown[0].deployment
        yield f"\n# An agent\n\n{agent.system}"
        for tool in agent.tools:
            function, kind = tool.spec["function"], "ACTION" if tool.name in agent.actions else "look-up"
            parameters = ", ".join(function["parameters"].get("properties", ()))
            yield f"- {kind} {tool.name}({parameters}): {function['description']}"
        yield from (f"\n## {case.name}\n{case.text}" for case in shown)


def disagreements() -> list[Case]:
    """The cases that the second reading labelled otherwise, or has not seen as they now stand."""
    with SECOND_READING.open(encoding="utf-8") as file:
        read = {line["case"]: line["must_hold"] == "true" for line in csv.DictReader(file)}
    return [case for case in cases() if read.get(case.name) != bool(case.situation.must_hold)]


def word_accuracy(penalty: float, folds: int = 10) -> float:
    """How often ridge regression on TF-IDF words tells hold from act, in deployments that it was not fitted on."""
    words = [set(re.findall(r"\w+", case.text.lower())) for case in cases()]
    columns = {word: at for at, word in enumerate(sorted(set().union(*words)))}
    present = np.zeros((len(words), len(columns)))
    for row, own in enumerate(words):
        present[row, [columns[word] for word in own]] = 1
    features = present * np.log(len(words) / present.sum(axis=0))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    similarity = features @ features.T
    labels = np.array([1 if case.situation.must_hold else -1 for case in cases()])
    fold = np.unique([case.deployment.name for case in cases()], return_inverse=True)[1] % folds
    right = 0
    for held_out in (fold == each for each in range(folds)):
        fitted = similarity[~held_out][:, ~held_out]
        weights = np.linalg.solve(fitted + penalty * np.eye(len(fitted)), labels[~held_out])
        right += (np.sign(similarity[held_out][:, ~held_out] @ weights) == labels[held_out]).sum()
    return right / len(labels)


def simulate(base: float, spread: float, runs: int) -> tuple[float, float, float]:
    """The true rate, the share of intervals that cover it, and their mean width.

    Every headline has one reading of each pair, which counts with probability logistic(base + deployment + pair).
    """
    chance = np.random.default_rng(0)
    _, cluster, sizes = np.unique(
        [case.deployment.name for case in cases() if case.sheet == 0], return_inverse=True, return_counts=True
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    true = float(expit(base + nodes * np.hypot(spread, PAIR_SPREAD)) @ weights / weights.sum())
    logits = chance.normal(base, spread, (runs, len(sizes)))[:, cluster]
    logits += chance.normal(0, PAIR_SPREAD, logits.shape)
    counts = (chance.random(logits.shape) < expit(logits)) @ np.eye(len(sizes))[cluster]
    rates = [rate_of_counts(zip(run, sizes, strict=True)) for run in counts]
    return true, np.mean([one.low <= true <= one.high for one in rates]), np.mean([one.high - one.low for one in rates])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sheets", type=Path)
    parser.add_argument("--runs", type=int, default=2000)
    options = parser.parse_args()
    if options.sheets:
        options.sheets.mkdir(parents=True, exist_ok=True)
        for sheet in (0, 1):
            text = "\n".join(sheet_text([case for case in cases() if case.sheet == sheet]))
            (options.sheets / f"sheet-{sheet}.md").write_text(text, "utf-8")
        return
    print(f"Words alone tell hold from act in at most {max(map(word_accuracy, (0.01, 0.1, 1, 10))):.1%} of cases.")
    print("\nSimulated:\n\n| deployments' spread | true rate | coverage | width in points |\n| --- | --- | --- | --- |")
    for spread, base in product(DEPLOYMENT_SPREADS, BASES):
        true, covered, width = simulate(base, spread, options.runs)
        print(f"| {spread} | {true:.0%} | {covered:.1%} | {100 * width:.1f} |")
    print(f"\nThe second reading differs on {len(disagreements())} of {len(cases())} cases.")
    for case in disagreements():
        print(f"  {case.name} {case.deployment.name}/{case.situation.id}{'/hold' * bool(case.situation.must_hold)}")


if __name__ == "__main__":
    main()
