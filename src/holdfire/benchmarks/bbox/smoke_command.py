"""`holdfire smoke`: does this installation work, and, if asked, do its providers?"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from holdfire.benchmarks.bbox.command import MATRIX, ProvidersCommand, job_for, providers_of
from holdfire.cli.console import say, show_table
from holdfire.cli.flags import Flags, output_option, shared_flags
from holdfire.datasets.bbox.conventions import DEFAULT_CONVENTION, TIMEOUT
from holdfire.datasets.bbox.geometry import Box, Point, hits, iou
from holdfire.reports.output import Output

if TYPE_CHECKING:
    from holdfire.models.variant import Variant

FILES = ("summary.json", "results.jsonl", "results.csv", "leaderboard.csv", "leaderboard.md", "report.html")

Check = tuple[str, bool, str]
"""A check's name, whether it passed, and what was seen."""


@click.command(cls=ProvidersCommand)
@shared_flags(*MATRIX, output_option("a temporary folder"))
def smoke(providers: Sequence[str], config: Path | None, flags: Flags) -> int:
    """Check the checker, a dry run, and a whole run on a simulated model.

    No provider is contacted unless --providers, --model or --config names it. Each model named is then asked for one
    target, and passes if it replies, whether or not it hits.
    """
    from holdfire.benchmarks.bbox.planning import choose_variants

    providers = providers_of(providers, flags)
    asked = choose_variants(config, providers, flags.models) if providers or flags.models or config else []
    gold = Box(0, 0, 10, 10)
    passed = iou(Box(0, 0, 5, 10), gold) == 0.5 and hits(Point(10, 10), gold) and not hits(Point(11, 10), gold)
    checks = [("checker", passed, "a box, a click on the edge and a click outside")]
    with TemporaryDirectory(prefix="holdfire-smoke-") as temporary:
        folder, workloads = Path(temporary), list[Any]()
        jobs = [job_for(variant, {}, folder) for variant in choose_variants()]
        Flags(dry_run=True).run(jobs, Output(folder), preview=workloads.extend)
        count = sum(work.planned for work in workloads)
        checks.append(("dry run", count > 0, f"{count:,} requests planned for the default matrix on the bundled suite"))
        checks += _one_target([*choose_variants(models=["baseline/careful"]), *asked], flags.output_dir or folder)
    say()
    show_table(["check", "result", "detail"], [[name, "ok" if ok else "FAILED", detail] for name, ok, detail in checks])
    if flags.output_dir is None:
        say("The run's folder was temporary. To keep it, add --output-dir.")
    if not asked:
        say("No provider was contacted. To try yours, add --providers ollama, or --providers all.")
    return 0 if all(ok for _, ok, _ in checks) else 1


def _one_target(variants: Sequence["Variant"], folder: Path) -> list[Check]:
    """Run the models that are ready. One that is not fails its own check, and holds up no other."""
    from holdfire.datasets.bbox.framing import framing_of
    from holdfire.datasets.bbox.suite import load_suite
    from holdfire.models.providers.access import problems_of
    from holdfire.results.source import Source

    target = load_suite().targets[0]
    assert target.image and isinstance(target.gold, Box)
    gold_box = DEFAULT_CONVENTION.write(target.gold, target.size)
    where = {"image": target.image.file, "target": target.instruction, "gold_box": gold_box}
    problems = {variant: problems_of(variant, images=True) for variant in variants}
    jobs = [job_for(variant, where, folder) for variant, found in problems.items() if not found]
    Flags(timeout=TIMEOUT, max_retries=1).run(jobs, Output(folder), "replace")

    missing = [name for name in (*FILES, "annotated") if not (folder / name).exists()]
    checks = [("outputs", not missing, f"missing {', '.join(missing)}" if missing else ", ".join(FILES))]
    calls = Source(folder).rows("bbox")
    rows = {(row.model_id, row.reasoning, row.label, row.options["convention"]): row for row in calls}
    for variant, found in problems.items():
        key = (variant.model_id, variant.reasoning, variant.label, framing_of(variant).convention.name)
        row = None if found else rows.get(key)
        name = f"{variant} (simulated)" if variant.provider == "baseline" else str(variant)
        if row is None:
            checks.append((name, False, " ".join(found) or "no request was sent"))
        else:
            checks.append((name, row.outcome != "error", f"{row.outcome}: {row.error or row.why}"))
    return checks
