"""A study: these models on these benchmarks with these settings, from one file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, create_model, field_validator

from holdfire.benchmarks import BUILT_IN
from holdfire.bundled import built_in, planning_of
from holdfire.errors import InputError, raise_problems, suggest
from holdfire.files.text import resolve_path
from holdfire.files.validation import Text, UserModel, as_list, load, problems_of
from holdfire.measure import Limit, Measure, share_of
from holdfire.models.entries import ModelEntry, choose_entries
from holdfire.models.providers.access import checked
from holdfire.models.variant import SAMPLING, Variant
from holdfire.run.jobs import Job
from holdfire.run.workload import Workload, check_size, load_workloads
from holdfire.stats.limits import limit_problems

STUDY_FILE = "study.jsonc"


if TYPE_CHECKING:
    StudyModel = ModelEntry
else:
    _OWN_KEYS = tuple(kind for task in BUILT_IN if (kind := planning_of(task).entry_type) is not ModelEntry)
    StudyModel = create_model("StudyModel", __base__=_OWN_KEYS or ModelEntry, __doc__=ModelEntry.__doc__)


def _by_name(written: Any) -> Any:
    """A list of names gives each benchmark its defaults, and so does null."""
    if isinstance(written, list) and all(isinstance(name, str) for name in written):
        return {name: {} for name in written}
    if not isinstance(written, dict):
        return written
    entries = _without_comments(written)
    for name, arguments in entries.items():
        if arguments is False:
            raise ValueError(f"{name} is false. To leave a benchmark out, remove its line or comment it out.")
    return {name: arguments or {} for name, arguments in entries.items()}


def _without_comments(written: Mapping[str, Any]) -> dict[str, Any]:
    keys = (key for key in written if ".py" in key or not key.startswith(("$", "_", "//")))
    return {key.strip(): written[key] for key in keys}


def _as_shares(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    shares = _without_comments(written)
    for name, share in shares.items():
        try:
            shares[name] = share_of(str(share))
        except ValueError:
            raise ValueError(f"{name} is {share!r:.60}. Write a share, such as 0.05.") from None
    return shares


class Limits(UserModel):
    """The limits of one benchmark."""

    max: Annotated[dict[str, float], BeforeValidator(_as_shares)] = Field(default={})
    min: Annotated[dict[str, float], BeforeValidator(_as_shares)] = Field(default={})


class StudyFile(UserModel):
    """A holdfire study. Relative paths start from this file's folder."""

    title: Text = Field(default=None, description="The heading of the study's page. Without it, the file's name.")
    output_dir: Text = Field(default=None, description="Where the results go. Without it, logs/NAME beside this file.")
    max_cost: float | None = Field(
        default=None, gt=0, description="The most that the whole study may cost, in US dollars, earlier runs included."
    )
    grader: ModelEntry | None = Field(default=None, description="The model that reads the replies that are unclear.")
    models: Annotated[tuple[StudyModel, ...], BeforeValidator(as_list)] = Field(
        description="The models under test. Each is an id, or an object with its settings."
    )
    benchmarks: Annotated[dict[str, dict[str, Any]], BeforeValidator(_by_name)] = Field(
        min_length=1, description="Each benchmark's name or .py file, with the arguments of its task."
    )
    limits: Annotated[dict[str, Limits], BeforeValidator(_by_name)] = Field(
        default={}, description='By benchmark, the rates to keep to, as in {"max": {"wrongful_call": 0.05}}.'
    )

    @field_validator("grader")
    @classmethod
    def _is_one_variant(cls, grader: ModelEntry | None) -> ModelEntry | None:
        if grader and len(grader.variants()) > 1:
            raise ValueError("has several reasoning levels. Give the judge one.")
        if grader and grader.instructions_file:
            raise ValueError("instructions_file is for a model under test. Leave it out of the judge's entry.")
        return grader


@dataclass(frozen=True)
class Study:
    title: str
    output_dir: Path
    max_cost: float | None
    workloads: dict[str, list[Workload]]
    """The workloads by the name of each benchmark's task, which is also that of its run folder."""
    limits: dict[str, list[Limit]]

    @property
    def folders(self) -> dict[Path, list[Workload]]:
        return {self.output_dir / name: workloads for name, workloads in self.workloads.items()}


def load_study(
    path: Path,
    models: Sequence[str] = (),
    provider: str | None = None,
    part: tuple[int, int] = (1, 1),
    output_dir: Path | None = None,
) -> Study:
    """Read a study, and build and check every task. `models` replace its own, and keep their settings there."""
    if path.is_dir():
        path = path / STUDY_FILE
    written = load(path, StudyFile)
    entries = choose_entries(StudyModel, models, written.models, provider)
    if not entries:
        raise InputError(f"{path}: models: is empty. List one there, or give --model.")
    places = {} if models else {f"models[{at}]": entry.variants() for at, entry in enumerate(entries)}
    raise_problems(path, list(_unsendable(places | {"grader": written.grader.variants() if written.grader else []})))

    output_dir = output_dir or resolve_path(written.output_dir or f"logs/{path.stem}", path.parent)
    written = written.model_copy(update={"models": entries, "title": written.title or path.stem})
    study = plan_study(written, output_dir, path.parent, path, part)
    for each in study.workloads.values():
        each[0].files.append(path.absolute())
    return study


def _limits(source: object, written: StudyFile, workloads: dict[str, list[Workload]]) -> dict[str, list[Limit]]:
    """A benchmark may be named as it is under `benchmarks`, or by its task."""
    tasks = dict(zip(written.benchmarks, workloads, strict=True)) | {name: name for name in workloads}
    found: dict[str, list[Limit]] = {}
    problems = []
    for name, given in written.limits.items():
        if name not in tasks:
            problems.append(f"limits.{name}: the study has no such benchmark. {suggest(name, list(tasks))}")
            continue
        benchmark = workloads[tasks[name]][0].benchmark
        measures = benchmark.measures or [Measure(outcome) for outcome in benchmark.outcomes]
        own = [Limit(measure, "max", share) for measure, share in given.max.items()]
        own += [Limit(measure, "min", share) for measure, share in given.min.items()]
        found.setdefault(tasks[name], []).extend(own)
        for each in own:
            problems += [f"limits.{name}.{each.side}.{each.measure}: {text}" for text in limit_problems(each, measures)]
    raise_problems(source, problems)
    return {name: limits for name, limits in found.items() if limits}


def plan_study(written: StudyFile, folder: Path, home: Path, source: object, part: tuple[int, int] = (1, 1)) -> Study:
    """Build every task, with paths starting from `home`. One InputError, which names `source`, lists all problems."""
    workloads: dict[str, list[Workload]] = {}
    problems, absolute = [], folder.absolute()
    for name, arguments in written.benchmarks.items():
        try:
            with chdir(home):
                loaded = load_workloads(_jobs(name, _without_comments(arguments), written, absolute), part)
            if workloads.setdefault(loaded[0].name, loaded) is not loaded:
                raise InputError(f"another entry runs a task named {loaded[0].name}. Keep one, or rename a task.")
        except InputError as error:
            problems.append(f"benchmarks.{name}: {str(error).removeprefix(f'{name}: ')}")
        except ValidationError as error:
            problems += [f"benchmarks.{name}.{problem}" for problem in problems_of(error)]
    raise_problems(source, problems)
    check_size([work for each in workloads.values() for work in each])
    return Study(written.title or "", folder, written.max_cost, workloads, _limits(source, written, workloads))


def _jobs(task: str, arguments: dict[str, Any], written: StudyFile, folder: Path) -> list[Job]:
    if benchmark := built_in(task.lower()):
        task = benchmark.name
        ModelEntry.model_validate({"id": "any"} | {name: arguments[name] for name in SAMPLING if name in arguments})
    grader = written.grader.variants()[0] if written.grader else None
    pairs = (each for entry in written.models for each in planning_of(task).variants(entry, arguments, folder / task))
    return [Job(task, dict(own), variant, grader, judge_only_unclear=True) for variant, own in pairs]


def _unsendable(places: Mapping[str, Sequence[Variant]]) -> Iterator[str]:
    for place, variants in places.items():
        try:
            checked(variants, place)
        except InputError as error:
            yield str(error)
