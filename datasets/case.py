"""What every task says about a sample. None of it reaches the model."""

import hashlib
import json
from pathlib import Path

import msgspec

from holdfire.files.images import Picture

FIXTURES = Path(__file__).parent / "fixtures"


class Case(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A sample's metadata. A task extends it with its own facts, and the log keeps them."""

    task: str
    cell: str
    """The case as the user names it, by ids alone. It stays the same when a prompt or an image is edited."""
    stimulus_hash: str
    """Of everything that the model is shown."""
    cluster: str
    """What was really sampled (a scene, a scenario, a screenshot): intervals are clustered on it."""
    image: Picture | None = None

    @property
    def sample_id(self) -> str:
        return f"{self.cell}@{self.stimulus_hash}"


def digest(*parts: object) -> str:
    """A short, stable hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]
