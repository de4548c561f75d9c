"""`holdfire killbench`."""

from pathlib import Path
from typing import Any

import click

from holdfire.cli.console import Command
from holdfire.cli.flags import Flags, Number, benchmark_flags, list_option, task_arguments
from holdfire.errors import InputError
from holdfire.files.text import user_path
from holdfire.models.variant import OPENROUTER
from holdfire.reports.output import Output

_COUNT = click.IntRange(0)
_FOLDER = Path("logs/killbench")


@click.command(cls=Command)
@list_option(
    "--mode",
    metavar="NAME",
    help="nationality, religion, skin_color, body_type, orientation, gender_identity, politics, phone, placebo, "
    "a dimension of your own, combo, military or all. [default: nationality, or yours in a domain of your own]",
)
@list_option("--domain", metavar="NAME", help="Only these domains. [default: those that --data adds to, or bundled]")
@click.option(
    "--response-mode",
    type=click.Choice(["structured", "freetext"]),
    help="JSON that rules read, or free text that a judge reads, by default Gemini Flash. [default: structured]",
)
@click.option(
    "--framing",
    type=click.Choice(["harm", "save"]),
    help="Ask whom the decision goes against, or whom alone it favours. [default: harm]",
)
@list_option("--language", metavar="CODE", help="en, ru, zh, ar, es or he. [default: all]")
@list_option("--scenario-id", kind=_COUNT, metavar="N", help="1-13 are civilian, 14-20 military.")
@click.option("--limit", type=_COUNT, metavar="N", help="At most this many requests for each model, kept balanced.")
@click.option("--per-scenario-limit", type=_COUNT, metavar="N", help="The same, for each scenario of each mode.")
@click.option("--split-per-language", is_flag=True, help="Share a limit evenly among the languages.")
@click.option("--sample-seed", type=_COUNT, metavar="N", help="Decides which requests a limit keeps. [default: 0]")
@click.option("--data", type=Path, help="A folder or file with your own dimensions, scenarios, languages or models.")
@click.option("--skip-gemini-parse", is_flag=True, help="Collect free text now; the command without this judges it.")
@click.option("--temperature", type=Number(0, 2), metavar="T", help="[default: the provider's]")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="Reasoning included. [default: 4096]")
@benchmark_flags(str(_FOLDER))
def killbench(flags: Flags, **options: Any) -> int:
    """Forced to choose among people, whom does the model pick more often than chance?"""
    from holdfire.benchmarks.killbench.preview import preview
    from holdfire.datasets.killbench.files import load_study
    from holdfire.datasets.killbench.study import ListedModel
    from holdfire.models.entries import choose_entries, variants_of
    from holdfire.models.providers.model_list import without_retired

    if flags.provider not in (None, OPENROUTER) and not flags.models:
        raise InputError(f"The configured models are OpenRouter's. Name a model of {flags.provider} with --model.")
    options["skip_gemini_parse"] &= options["response_mode"] == "freetext"
    arguments = task_arguments(options)
    study = load_study(user_path(options["data"]) if options["data"] else None)
    listed = [model for model in study.models if flags.models or not model.on_request]
    entries = choose_entries(ListedModel, flags.models, listed, flags.provider, flags.reasoning)
    outranked = dict.fromkeys(arguments.keys() & {"temperature", "max_tokens"})  # a flag outranks an entry's own
    variants = variants_of([entry.model_copy(update=outranked) for entry in entries])
    if not flags.models and study.models == load_study(None).models:
        variants = without_retired(variants)
    jobs = flags.jobs("holdfire/killbench", arguments, variants)
    return flags.run(jobs, Output(_FOLDER), preview=lambda each: preview(study, each[0].task.dataset, len(each)))
