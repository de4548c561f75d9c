"""`holdfire export`: a run as a Hugging Face dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdfire.cli.console import Command, say, warn
from holdfire.errors import InputError
from holdfire.reports.page.text import counted, listed

if TYPE_CHECKING:
    from holdfire.reports.export.dataset import Exported


@click.command(cls=Command, context_settings={"show_default": True})
@click.option("--input", "path", required=True, type=Path, help="A run, study, log or results file.")
@click.option("--output-dir", type=Path, default="artifacts", help="Where the dataset goes.")
@click.option("--task", help="Export only this task. By default, every task in the input.")
@click.option("--include-images", is_flag=True, help="Add each distinct image once, as a datasets.Image column.")
@click.option("--include-raw-responses", "include_raw", is_flag=True, help="Add prompts and replies that are left out.")
@click.option("--include-notes", is_flag=True, help="Keep raters' notes in the why column.")
@click.option("--license", "licence", default="unknown", metavar="ID", help="The card's licence, such as cc-by-4.0.")
@click.option("--push", "repo", metavar="REPO", help="Upload to this dataset on the Hugging Face Hub, as OWNER/NAME.")
@click.option("--public", is_flag=True, help="With --push, let the dataset be public. It is private otherwise.")
def export(path: Path, output_dir: Path, task: str | None, repo: str | None, public: bool, **contents: Any) -> None:
    """Write a run as a Hugging Face dataset, with a manifest and a card.

    `holdfire report --input` verifies it and rebuilds its figures. Nothing leaves this machine without --push.
    """
    import datasets
    from msgspec.structs import replace

    from holdfire.reports.export.dataset import export as write_export
    from holdfire.reports.export.hub import check_push, push
    from holdfire.results.source import Source
    from holdfire.results.study_folder import read_study_note, run_in

    datasets.disable_progress_bars()
    source, study = Source(path), read_study_note(path)
    tasks = [task] if task else source.tasks
    if not tasks:
        raise InputError(f"{path} holds no results. Name a run that has some, or add --task for an empty dataset.")
    if task and source.tasks and task not in source.tasks:
        raise InputError(f"{path} holds no {task} results. Choose --task from: {', '.join(source.tasks)}.")
    if public and not repo:
        raise InputError("--public only has a meaning with --push. Add --push OWNER/NAME, or leave it out.")
    if repo and len(tasks) > 1:
        raise InputError(f"{path} holds {listed(tasks)}, and a dataset is one task. Name one with --task.")
    if repo:
        check_push(repo)

    study = study and replace(study, benchmarks=tuple(name for name in study.benchmarks if name in tasks))
    for name in tasks:
        own = Source(run_in(path, name)) if study and name in study.benchmarks else source
        done = write_export(own, name, output_dir, study=study, **contents)
        _show(done)
        if repo and not done.content["rows"]:
            raise InputError(f"{path} holds no {name} rows, so nothing was uploaded. Name a run that has some.")
        if repo:
            say(f"Uploaded to {push(done, repo, public=public)}")


def _show(done: "Exported") -> None:
    manifest = done.content
    say(f"Exported {counted(manifest['rows'], manifest['task'] + ' row')}:")
    for artifact in filter(None, (done.jsonl, done.manifest, done.local, done.images)):
        say(f"  {artifact}")
    if count := manifest["credentials_removed"]:
        warn(f"A credential was replaced with [key] {counted(count, 'time')}.")
    if count := manifest["notes_removed"]:
        say(f"Left out raters' notes on {counted(count, 'row')}. To publish them, add --include-notes.")
    if manifest["simulated_models"]:
        warn(f"The rows of {listed(manifest['simulated_models'])} are simulated, and the dataset says so.")
    if done.missing_images:
        warn(f"Left out {counted(done.missing_images, 'image')} found in neither the run folder nor the logs.")
