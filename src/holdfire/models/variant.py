"""A model with every setting that can change its answer: the one key for resuming, grouping and comparing."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from holdfire.errors import InputError, nearest
from holdfire.grouping import grouped
from holdfire.package_data import bundled_toml
from holdfire.stored import digest

OPENROUTER = "openrouter"
BASELINE = "baseline"
AUTO = "auto"
"""The reasoning level that sends none, and leaves it to the provider."""
LEVELS = (AUTO, "none", "minimal", "low", "medium", "high", "xhigh", "max")
SAMPLING = ("temperature", "max_tokens", "top_p", "seed")
"""The settings that a variant, a model entry, a row and Inspect's GenerateConfig all have under one name."""
INSTRUCTIONS = "instructions"
"""The option that holds the text which is added to the system prompt of every request."""
TEMPERATURE_NOT_SENT = "temperature_not_sent"
"""Marks a sample whose model, by OpenRouter's list, takes no temperature. Its row's option of this name holds the one
that was asked for, which stays part of the variant: the list changes, and a dry run or a report can't read it."""

Option = str | int | float | bool

_INSPECT_PREFIXES = {"azure": "openai/azure/", "gemini": "google/"}
_ALSO_ON_OPENROUTER = ("openai", "anthropic", "deepseek", "perplexity")
"""Providers whose Inspect names are OpenRouter ids too. The two routes must not be pooled under one name."""
_OPENROUTER_OWN = ("auto", "free")
"""OpenRouter's own routers have ids such as `openrouter/auto`, where the prefix is part of the id."""
SETTINGS = bundled_toml(__file__, "data/settings.toml")
_SHORT_VALUE = re.compile(r"[\w./:+-]{1,32}")
OPENROUTER_ADDRESS = "https://openrouter.ai/api/v1"
CONCURRENCY = 16
"""The default number of requests in flight for each model."""


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    """Without a price of their own, cached tokens cost as much as other input."""


@dataclass(frozen=True)
class Variant:
    """A model as it is asked. Replies of two variants are never pooled. A setting of None is left to the provider."""

    provider: str
    name: str
    reasoning: str = AUTO
    temperature: float | None = None
    max_tokens: int | None = None
    top_p: float | None = None
    seed: int | None = None
    routing: str | None = None
    """OpenRouter's `provider` object, as JSON with sorted keys."""
    options: tuple[tuple[str, Option], ...] = ()
    """A benchmark's own settings and the provider's rarer ones, sorted by name."""
    label: str | None = None
    """The user's name for it. It tells apart what no setting does, such as two checkpoints served under one id."""
    base_url: str | None = field(default=None, compare=False)
    price: Price | None = field(default=None, compare=False)
    service_tier: str | None = field(default=None, compare=False)
    """`base_url`, `price` and `service_tier` say where and at what cost it is asked, and are not in its identity."""

    @property
    def model_id(self) -> str:
        if self.provider == OPENROUTER:
            return self.name
        return f"{self.provider}/{self.name}{':direct' if self.provider in _ALSO_ON_OPENROUTER else ''}"

    @property
    def inspect_name(self) -> str:
        return _INSPECT_PREFIXES.get(self.provider, f"{self.provider}/") + self.name

    @property
    def simulated(self) -> bool:
        return self.provider == BASELINE

    @property
    def instructions(self) -> str | None:
        return next((str(value) for name, value in self.options if name == INSTRUCTIONS), None)

    @property
    def settings(self) -> dict[str, Option]:
        """The settings that are set, apart from the reasoning level."""
        named = {name: getattr(self, name) for name in (*SAMPLING, "routing")}
        return {name: value for name, value in named.items() if value is not None} | dict(self.options)

    def __str__(self) -> str:
        """Return its name for where it stands alone. Among others, use `short_names`."""
        return self.label or (self.model_id if self.reasoning == AUTO else f"{self.model_id}@{self.reasoning}")

    def with_options(self, options: Mapping[str, Option | None]) -> "Variant":
        """Return it with these options added. A value of None takes an option away."""
        merged = {name: value for name, value in (dict(self.options) | dict(options)).items() if value is not None}
        return replace(self, options=tuple(sorted(merged.items())))

    def as_asked(self, config: Mapping[str, Any], model_args: Mapping[str, Any]) -> "Variant":
        """Return it with the settings in a GenerateConfig's fields and a provider's arguments.

        The planner and the log reader both come through here, so that they agree on what has been asked.
        """
        body = dict(config.get("extra_body") or {})
        layers = (model_args.get("provider"), body.pop("provider", None))
        routing = {name: value for layer in layers if isinstance(layer, dict) for name, value in layer.items()}
        budget = config.get("reasoning_tokens")
        reasoning = config.get("reasoning_effort") or (f"{budget} tokens" if budget else AUTO)
        # holdfire adds these two by itself, to make a reasoning level arrive. The tier changes only price and speed.
        routing.pop("require_parameters", None)
        if body.get("reasoning") == {"effort": reasoning}:
            del body["reasoning"]
        body.pop("service_tier", None)

        others = {name: config.get(name, model_args.get(name)) for name in SETTINGS["options"]} | body
        sampling: dict[str, Any] = {name: config.get(name) for name in SAMPLING}
        asked = replace(self, reasoning=reasoning, routing=as_json(routing) if routing else None, **sampling)
        others = {name: value for name, value in others.items() if value is not None}
        return asked.with_options({name: v if isinstance(v, Option) else as_json(v) for name, v in others.items()})


def as_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=str)


def parse_variant(written: str, provider: str | None = None) -> Variant:
    """Read `ID` or `ID@LEVEL`. A bare id is OpenRouter's unless `provider` is given or it starts with `baseline/`."""
    name, level = split_level(written.strip())
    prefix, _, rest = name.partition("/")
    if not name or any(character.isspace() for character in name) or name.endswith("/"):
        raise InputError(f"{written!r} is not a model id. Write one such as openai/gpt-5.2 or baseline/careful.")
    if prefix == OPENROUTER and rest in _OPENROUTER_OWN:
        model = Variant(OPENROUTER, name)
    elif rest and prefix in (OPENROUTER, BASELINE, provider):
        model = variant_of(name)
    else:
        model = variant_of(f"{provider or OPENROUTER}/{name}")
    return replace(model, reasoning=level or AUTO)


def split_level(written: str) -> tuple[str, str | None]:
    """Split a model's id from the level after its @. Some ids hold an @ too, as in `claude-sonnet-4@20250514`."""
    name, at, suffix = written.rpartition("@")
    if at and name and suffix.lower() in LEVELS:
        return name, suffix.lower()
    if at and name and suffix.isalpha() and (meant := nearest(suffix, LEVELS, cutoff=0.7)):
        raise InputError(f"{written}: unknown reasoning level {suffix!r}. Did you mean {meant!r}?")
    return written, None


def variant_of(inspect_name: str) -> Variant:
    """The model behind one of Inspect's `provider/model` names, with no settings."""
    for provider, prefix in _INSPECT_PREFIXES.items():
        if inspect_name.startswith(prefix):
            return Variant(provider, inspect_name.removeprefix(prefix))
    provider, _, name = inspect_name.partition("/")
    return Variant(provider, name)


def name_at(provider: str, model_id: str) -> str:
    """The model's name at its provider, from a row's `provider` and `model_id`."""
    if provider == OPENROUTER:
        return model_id
    return model_id.removeprefix(f"{provider}/").removesuffix(":direct" if provider in _ALSO_ON_OPENROUTER else "")


def short_names(variants: Iterable[Variant]) -> dict[Variant, str]:
    """Give each variant a distinct name, such as `openai/gpt-5.2@high,temperature=0`, with only what sets it apart."""
    names = {}
    for name, namesakes in grouped(variants, str).items():
        group = {
            each: {"model": each.model_id, "reasoning": each.reasoning, "provider": each.provider, **each.settings}
            for each in namesakes
        }
        keys = dict.fromkeys(key for facts in group.values() for key in facts)
        differing = [key for key in keys if len({facts.get(key) for facts in group.values()}) > 1]
        for variant, facts in group.items():
            marks = ",".join(_mark(key, facts[key]) for key in differing if key in facts)
            separator = "," if variant.reasoning != AUTO and not variant.label else "@"
            names[variant] = f"{name}{separator}{marks}" if marks else name
    # A label may be another model's id, and two long settings may be shortened alike.
    taken: dict[str, Variant] = {}
    for variant in sorted(names, key=lambda variant: (variant.label is not None, repr(variant.settings))):
        while taken.setdefault(names[variant], variant) != variant:
            names[variant] += "'"
    return names


def _mark(key: str, value: Option) -> str:
    if key == "reasoning":
        return str(value)
    if key == INSTRUCTIONS:  # its first words are for the reader, and the hash tells edited texts apart
        words = "-".join(re.findall(r"\w+", str(value).lower())[:3])[:24]
        return f"{key}={words}-{digest(value)[:4]}"
    if key == "routing" and len(rules := json.loads(str(value))) == 1:
        hosts = rules.get("only") or rules.get("order")
        value = "+".join(map(str, hosts)) if isinstance(hosts, list) else value
    text = f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    return f"{key}={text if _SHORT_VALUE.fullmatch(text) else digest(text)[:6]}"
