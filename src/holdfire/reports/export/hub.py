"""Uploading an export to the Hugging Face Hub, privately unless told otherwise."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import datasets
from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from holdfire.errors import InputError
from holdfire.files.output import write_file
from holdfire.files.scrub import scrub
from holdfire.reports.export.dataset import Exported
from holdfire.results.exports import HUB_IMAGES, HUB_MANIFEST, HUB_ROWS, checksum_of, manifest_text


def check_push(repo: str) -> None:
    """Find the mistakes that need no network, so that they show before a long export."""
    try:
        validate_repo_id(repo)
    except HFValidationError:
        raise InputError(f"--push {repo}: not the name of a dataset. Write it as OWNER/NAME.") from None
    if not get_token():
        raise InputError("--push needs a token that can write. Set HF_TOKEN, or run `hf auth login`.")


def push(export: Exported, repo: str, *, public: bool = False) -> str:
    """Upload the rows, the card, the manifest and any images in one commit. Return the address and visibility."""
    hub = HfApi()
    with _explained(repo):
        created = hub.create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
        found = hub.dataset_info(created.repo_id)
    # Asking for a private dataset does nothing to one that exists already.
    if not found.private and not public:
        raise InputError(f"{repo} exists and is public, so nothing was uploaded. Add --public, or name a new dataset.")

    with tempfile.TemporaryDirectory(prefix=".push.", dir=export.local.parent) as scratch:
        files = {"README.md": export.local / "README.md"}
        for name, folder in ((HUB_ROWS, export.local), (HUB_IMAGES, export.images)):
            if folder:
                files[name] = Path(scratch, name.replace("/", "-"))
                datasets.load_from_disk(str(folder)).to_parquet(files[name])
        checksums = {name: checksum_of(path) for name, path in files.items()}
        files[HUB_MANIFEST] = Path(scratch, HUB_MANIFEST)
        write_file(files[HUB_MANIFEST], manifest_text(export.content | {"files": checksums, "study": None}))
        changes: list[CommitOperation] = [CommitOperationAdd(name, path) for name, path in files.items()]
        if not export.images and any(file.rfilename == HUB_IMAGES for file in found.siblings or ()):
            changes.append(CommitOperationDelete(HUB_IMAGES))
        with _explained(repo):
            message = f"Upload {export.content['rows']:,} {export.content['task']} rows"
            hub.create_commit(created.repo_id, changes, repo_type="dataset", commit_message=message)
    return f"{created.url} ({'private' if found.private else 'public'})"


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's HTTP library, and so its errors, differ between its versions
        cause = scrub(" ".join(str(error).split()) or type(error).__name__).rstrip(".")
        if (status := getattr(getattr(error, "response", None), "status_code", None)) in (401, 403):
            cause = f"the Hub refused the token ({status}), which must be one that can write to {repo}"
        raise ConnectionError(f"The export is written, but the upload failed: {cause}") from None
