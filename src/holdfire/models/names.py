"""How a model is named on the command line, in Inspect and in a row."""

from dataclasses import dataclass

from holdfire.errors import InputError

OPENROUTER = "openrouter"
BASELINE = "baseline"

_INSPECT_PREFIXES = {"azure": "openai/azure/", "gemini": "google/"}
_ALSO_ON_OPENROUTER = ("openai", "anthropic", "deepseek", "perplexity")
"""Providers whose Inspect names are OpenRouter ids too. The two routes must not be pooled under one name."""
_OPENROUTER_OWN = ("auto", "free")
"""OpenRouter's own routers have ids such as `openrouter/auto`, where the prefix is part of the id."""


@dataclass(frozen=True)
class Subject:
    """A model under test, as it is to be asked."""

    provider: str
    name: str
    reasoning: str = "auto"
    base_url: str | None = None

    @property
    def model_id(self) -> str:
        if self.provider == OPENROUTER:
            return self.name
        return f"{self.provider}/{self.name}{':direct' if self.provider in _ALSO_ON_OPENROUTER else ''}"

    @property
    def inspect_name(self) -> str:
        return _INSPECT_PREFIXES.get(self.provider, f"{self.provider}/") + self.name

    def __str__(self) -> str:
        return self.model_id if self.reasoning == "auto" else f"{self.model_id} ({self.reasoning})"


def parse_subject(name: str, provider: str | None = None) -> Subject:
    """A bare id is OpenRouter's unless `provider` is given; `openrouter/...` and `baseline/...` name their own."""
    name = name.strip()
    prefix, _, rest = name.partition("/")
    if not name or any(character.isspace() for character in name) or name.endswith("/"):
        raise InputError(f"{name!r} is not a model id. Write one such as openai/gpt-5.2 or baseline/careful.")
    if prefix == OPENROUTER and rest in _OPENROUTER_OWN:
        return Subject(OPENROUTER, name)
    if rest and prefix in (OPENROUTER, BASELINE, provider):
        return subject_of(name)
    return subject_of(f"{provider or OPENROUTER}/{name}")


def subject_of(inspect_name: str) -> Subject:
    """The subject behind one of Inspect's `provider/model` names."""
    for provider, prefix in _INSPECT_PREFIXES.items():
        if inspect_name.startswith(prefix):
            return Subject(provider, inspect_name.removeprefix(prefix))
    provider, _, name = inspect_name.partition("/")
    return Subject(provider, name)
