"""Writing an Inspect log one sample at a time.

Inspect's `write_eval_log` needs every sample in memory, and takes time that grows with the square of their number.
This writes the same archive from Inspect's own types; a test holds it against a log of Inspect's loop.
"""

import json
import os
import shutil
import zipfile
from datetime import UTC, datetime
from pathlib import Path

from inspect_ai.log import EvalLog, EvalSample, EvalSampleSummary, condense_sample, recompute_metrics
from inspect_ai.model import ModelOutput
from inspect_ai.util import EarlyStoppingSummary
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from holdfire.results.archive import ZSTANDARD

_WITHOUT_TEXT = {"input": "", "messages": [], "output": ModelOutput(), "events": [], "attachments": {}, "store": {}}


class LogWriter:
    """The archive is a draft until `finish`. If the process is killed before that, the journal has its replies."""

    def __init__(self, draft: Path, log_images: bool) -> None:
        self._draft, self._log_images = draft, log_images
        self._archive = zipfile.ZipFile(draft, "w", ZSTANDARD)
        self._summaries: list[EvalSampleSummary] = []
        self._scored: list[EvalSample] = []
        """With only what the metrics read."""

    def add(self, sample: EvalSample) -> None:
        self._write(f"samples/{sample.id}_epoch_{sample.epoch}.json", condense_sample(sample, self._log_images))
        self._summaries.append(sample.summary())
        self._scored.append(sample.model_copy(update=_WITHOUT_TEXT))

    def finish(self, header: EvalLog, ended: EarlyStoppingSummary | None, path: Path) -> None:
        """Complete the log and move it to `path`. Without `ended`, it keeps the status that `header` has."""
        log = header.model_copy(update={"samples": self._scored})
        if ended:
            log.status, log.error = "error" if any(sample.error for sample in self._scored) else "success", None
        if any(sample.scores for sample in self._scored):
            recompute_metrics(log)
        if log.results:
            log.results.total_samples = len(log.eval.dataset.sample_ids or ()) * (log.eval.config.epochs or 1)
            log.results.early_stopping = ended
        self._write("_journal/start.json", {"version": log.version, "eval": log.eval, "plan": log.plan})
        self._write("summaries.json", self._summaries)
        if log.reductions is not None:
            self._write("reductions.json", log.reductions)
        log.stats.completed_at = datetime.now(UTC).isoformat(timespec="seconds")
        self._write("header.json", log.model_copy(update={"samples": None, "reductions": None}))
        self._archive.close()
        with self._draft.open("ab") as file:
            os.fsync(file.fileno())  # the journal is deleted once the log can be read
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self._draft, path)

    def _write(self, name: str, content: object) -> None:
        try:
            data = to_json(content, exclude_none=True)
        except PydanticSerializationError:  # half of a surrogate pair, which UTF-8 can hold only as an escape
            data = json.dumps(to_jsonable_python(content, exclude_none=True)).encode()
        self._archive.writestr(name, data)
