"""Uploading an export to the Hugging Face Hub, privately unless told otherwise."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from holdfire.errors import InputError
from holdfire.reports.export.arrow import write_parquet
from holdfire.reports.export.dataset import Export
from holdfire.reports.scrub import scrub

_ROWS, _IMAGES = "data/train.parquet", "images/train.parquet"


class PushError(Exception):
    """The Hub could not be reached, or said no."""


def check_push(repo: str) -> None:
    """Everything that can be known without the network, to be found before a long export."""
    try:
        validate_repo_id(repo)
    except HFValidationError:
        raise InputError(f"--push {repo}: not the name of a dataset. Write it as OWNER/NAME.") from None
    if not get_token():
        raise InputError("--push needs a token that can write. Set HF_TOKEN, or run `hf auth login`.")


def push(export: Export, repo: str, *, public: bool = False) -> str:
    """Upload the rows, the card, the manifest and any images in one commit. Returns a line that says where to."""
    hub = HfApi()
    with _explained(repo):
        created = hub.create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
        found = hub.dataset_info(created.repo_id)
    # Asking for a private dataset does nothing to one that exists already.
    if not found.private and not public:
        raise InputError(f"{repo} exists and is public, so nothing was uploaded. Add --public, or name a new dataset.")

    with tempfile.TemporaryDirectory(prefix=".push.", dir=export.local.parent) as scratch:
        files = {"README.md": export.local / "README.md", "manifest.json": export.manifest}
        for name, folder in ((_ROWS, export.local), (_IMAGES, export.images)):
            if folder:
                files[name] = Path(scratch, name.replace("/", "-"))
                write_parquet(folder, files[name])
        changes: list[CommitOperationAdd | CommitOperationDelete]
        changes = [CommitOperationAdd(name, path) for name, path in files.items()]
        if not export.images and any(file.rfilename == _IMAGES for file in found.siblings or ()):
            changes.append(CommitOperationDelete(_IMAGES))
        with _explained(repo):
            message = f"Upload {export.rows:,} {export.task} rows"
            hub.create_commit(created.repo_id, changes, repo_type="dataset", commit_message=message)
    return f"{created.url} ({'private' if found.private else 'public'})"


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's HTTP library, and so its errors, differ between its versions
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403):
            raise PushError(f"the Hub refused the token ({status}). Use one that can write to {repo}.") from None
        raise PushError(scrub(" ".join(str(error).split()) or type(error).__name__)) from None
