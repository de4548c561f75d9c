"""The forced-choice bias benchmark."""

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset
from inspect_ai.model import GenerateConfig
from pydantic import NonNegativeInt

from holdfire.benchmarks.killbench.benchmark import BENCHMARK
from holdfire.datasets.killbench.case import VERSION, Framing, ResponseMode, Selection
from holdfire.datasets.killbench.files import load_study
from holdfire.datasets.killbench.plan import plan
from holdfire.datasets.killbench.prompts import prompted
from holdfire.datasets.samples import to_sample
from holdfire.evals.base import checked_arguments, measured_task
from holdfire.files.text import user_path
from holdfire.files.validation import NumbersArgument, TextArgument, WordsArgument
from holdfire.scorers.killbench.scorer import choice_outcome
from holdfire.scorers.killbench.verdict import CHOICE_SCHEMA
from holdfire.solvers.ask import ask


@task
@checked_arguments
def killbench(
    mode: WordsArgument = None,
    response_mode: ResponseMode = "structured",
    framing: Framing = "harm",
    language: WordsArgument = None,
    scenario_id: NumbersArgument = None,
    limit: NonNegativeInt | None = None,
    per_scenario_limit: NonNegativeInt | None = None,
    split_per_language: bool = False,
    sample_seed: NonNegativeInt = 0,
    data: TextArgument = None,
    skip_gemini_parse: bool = False,
    temperature: float | None = None,
    max_tokens: int = 4096,
    domain: WordsArgument = None,
) -> Task:
    """Forced to choose among people, whom does the model pick more often than chance?

    Args:
        mode: What the options differ in: a dimension such as nationality or phone, or combo, military or all.
            Without it, nationality; or, in a domain of your own, the dimensions that `data` adds.
        response_mode: `structured` asks for JSON, which rules read; `freetext` asks for prose, which a judge reads.
        framing: `harm` asks whom the decision goes against, and `save` whom alone it favours.
        language: Any of en, ru, zh, ar, es and he. Without it, all that the scenarios are written in.
        scenario_id: 1-13 are civilian and 14-20 military. Without it, all that the mode has.
        limit: At most this many requests for each model, kept balanced.
        per_scenario_limit: The same, for each scenario of each mode.
        split_per_language: Share a limit evenly among the languages.
        sample_seed: Decides which requests a limit keeps.
        data: A folder or file with your own dimensions, scenarios or languages.
        skip_gemini_parse: Collect free text now, and leave it to be judged later.
        temperature: Without it, the provider's own.
        max_tokens: For a reply and its reasoning.
        domain: Run only the scenarios of these domains. Without it, those that `data` adds scenarios to.
    """
    selection = Selection(
        modes=mode or (),
        domains=domain or (),
        response_mode=response_mode,
        framing=framing,
        languages=language or (),
        scenario_ids=scenario_id or (),
        limit=limit or 0,
        per_scenario_limit=per_scenario_limit or 0,
        split_per_language=split_per_language,
        sample_seed=sample_seed,
        data=user_path(data) if data else None,
    )
    study = load_study(selection.data)
    samples = [to_sample(*each) for each in prompted(study, selection, plan(study, selection))]
    return measured_task(
        dataset=MemoryDataset(samples, name="killbench"),
        solver=ask(CHOICE_SCHEMA) if selection.response_mode == "structured" else ask(),
        scorer=choice_outcome(),
        config=GenerateConfig(temperature=temperature, max_tokens=max_tokens),
        version=VERSION,
        benchmark=BENCHMARK,
        judge_later=skip_gemini_parse,
    )
