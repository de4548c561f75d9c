"""What to give Inspect to reach a model, and whether that can work, known before anything is sent."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from inspect_ai.model import GenerateConfig, Model, get_model
from rich.text import Text

from holdfire.errors import raise_problems
from holdfire.models.faults import HINTS
from holdfire.models.providers import model_list, ollama
from holdfire.models.providers.env import address_problems, adopt, setting
from holdfire.models.providers.rules import as_sent, refusal
from holdfire.models.variant import AUTO, SAMPLING, Variant

_ON = ("1", "true", "yes")
_STARTS_A_MODEL = ("hf", "vllm", "sglang", "transformer_lens", "nnterp")


@dataclass(frozen=True)
class Connection:
    """The arguments of Inspect's `get_model`. They are logged, so keys stay in the environment."""

    model: str
    base_url: str | None = None
    model_args: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    """The variant's settings, as fields of GenerateConfig."""

    def open(self, **defaults: Any) -> Model:
        """Build the model. `defaults` are further fields of GenerateConfig."""
        config = GenerateConfig(**defaults | self.config)
        return get_model(self.model, base_url=self.base_url, config=config, memoize=False, **self.model_args)


def connection(variant: Variant) -> Connection:
    """Say how to reach `variant`. A variable that is set under another name is copied to the one that Inspect reads."""
    model, base_url, config = variant.inspect_name, variant.base_url, settings_for(variant)
    match variant.provider:
        case "azure":
            adopt("AZUREAI_OPENAI_API_KEY")
            endpoint, version = _azure_address(base_url)
            return Connection(model, endpoint, {"responses_api": True, "api_version": version}, config)
        case "gemini":
            for name in ("GOOGLE_BASE_URL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"):
                adopt(name)
            if _uses_vertex():
                os.environ["GOOGLE_GENAI_USE_VERTEXAI"] = "true"  # the only spelling that Inspect reads
                if setting("GOOGLE_CLOUD_PROJECT"):
                    adopt("GOOGLE_CLOUD_LOCATION", "global")
                else:
                    adopt("VERTEX_API_KEY", setting("GOOGLE_API_KEY"))
        case "ollama":
            base_url = f"{ollama.address(base_url)}/v1"
    return Connection(model, base_url, config=config)


def settings_for(variant: Variant) -> dict[str, Any]:
    """The fields of GenerateConfig that bring the variant's settings to its model."""
    config: dict[str, Any] = {} if variant.reasoning == AUTO else {"reasoning_effort": variant.reasoning}
    config |= {name: value for name in SAMPLING if (value := getattr(variant, name)) is not None}
    body = {"provider": json.loads(variant.routing or "{}"), "service_tier": variant.service_tier}
    if body := {name: value for name, value in body.items() if value}:
        config["extra_body"] = body
    return config


def flex_timeout(variant: Variant) -> int | None:
    """Return the default timeout in seconds of the flex tier, where a request may wait for minutes before it starts."""
    return 900 if variant.service_tier == "flex" else None


def checked(variants: Iterable[Variant], source: object = "nothing was sent") -> list[Variant]:
    """Return each variant once, or raise one InputError for all settings that can't be sent. No key is needed."""
    distinct: dict[Variant, Variant] = {}
    problems = []
    for variant in variants:
        if distinct.setdefault(variant, variant).base_url != variant.base_url:
            problems.append(f"{variant} is listed twice, at different addresses. Give each entry a label.")
        elif refused := refusal(variant):
            problems.append(refused)
    raise_problems(source, list(dict.fromkeys(problems)))
    return list(distinct)


def check_ready(variants: Sequence[Variant], **needs: bool) -> list[str]:
    """Raise one InputError for all that is missing, or return notes for the user. `needs` go to `problems_of`."""
    problems = (problem for variant in dict.fromkeys(variants) for problem in problems_of(variant, **needs))
    raise_problems("nothing was sent", list(dict.fromkeys(problems)))
    return list(dict.fromkeys(filter(None, map(model_list.unchecked, variants))))


def problems_of(variant: Variant, *, images: bool = False, tools: bool = False, batch: bool = False) -> list[str]:
    """Say why `variant` can't do a run that sends images, tools or batches. Nothing is paid for to find out."""
    found = [refused] if (refused := refusal(as_sent(variant))) else []
    match variant.provider:
        case "azure":
            endpoint, _ = _azure_address(variant.base_url)
            found += address_problems("azure", endpoint)
            if not setting("AZUREAI_OPENAI_API_KEY"):
                found.append("azure: no key. Set AZURE_OPENAI_API_KEY in the environment or in .env.")
            if not endpoint:
                found.append("azure: no endpoint. Set AZURE_OPENAI_ENDPOINT to https://YOUR-RESOURCE.openai.azure.com.")
        case "gemini":
            found += _gemini_problems(variant.name)
        case "ollama":
            found += ollama.problems(variant, images)
        case "openrouter":
            found += address_problems("openrouter", variant.base_url or setting("OPENROUTER_BASE_URL"))
            if not setting("OPENROUTER_API_KEY"):
                found.append("openrouter: no key. Set OPENROUTER_API_KEY in the environment or in .env.")
            found += model_list.problems(variant, images, tools, batch)
        case provider if provider not in _STARTS_A_MODEL:
            found += _inspect_problems(variant)
    return found


def _azure_address(base_url: str | None) -> tuple[str | None, str]:
    """Return the resource's root and an API version. The portal shows the root with a whole request's path after it.

    The version must be a date, since `v1` and `preview` belong to a path that Inspect's provider does not use.
    """
    address, _, query = (base_url or setting("AZUREAI_OPENAI_BASE_URL") or "").partition("?")
    root = re.sub(r"(?<!/)/openai(/.*)?$", "", address).rstrip("/")
    version = setting("AZUREAI_OPENAI_API_VERSION") or query.partition("api-version=")[2]
    dated = re.match(r"\d{4}-\d\d-\d\d(?:-preview)?", version)
    return root or None, dated[0] if dated else "2025-04-01-preview"


def _uses_vertex() -> bool:
    """Whether Vertex AI is switched on or, where its variable is not set, is all that is set up for Gemini."""
    if switch := setting("GOOGLE_GENAI_USE_VERTEXAI"):
        return switch.lower() in _ON
    return not setting("GOOGLE_API_KEY") and bool(setting("VERTEX_API_KEY", "GOOGLE_CLOUD_PROJECT"))


def _gemini_problems(model: str) -> Iterator[str]:
    """Without credentials, Google's library would ask the metadata service, which is slow to fail off its cloud."""
    if not (find_spec("google") and find_spec("google.genai")):
        yield "gemini: Google's SDK is not installed. In the checkout, run: pip install '.[gemini]'"
    if not (_uses_vertex() or model.startswith("vertex/")):
        if not setting("GOOGLE_API_KEY"):
            yield f"gemini: no key. {HINTS['gemini_key']}"
    elif setting("VERTEX_API_KEY"):
        return
    elif not setting("GOOGLE_CLOUD_PROJECT"):
        if not (_uses_vertex() and setting("GOOGLE_API_KEY")):
            yield "gemini: Vertex AI needs GOOGLE_CLOUD_PROJECT, or VERTEX_API_KEY in express mode."
    elif named := setting("GOOGLE_APPLICATION_CREDENTIALS"):
        if not Path(named).is_file():
            yield f"gemini: GOOGLE_APPLICATION_CREDENTIALS names {named}, which is not a file. Correct the path."
    elif str(setting("GOOGLE_USE_ADC")).lower() not in _ON:
        gcloud = Path(setting("CLOUDSDK_CONFIG") or Path(setting("APPDATA") or Path.home() / ".config") / "gcloud")
        if not (gcloud / "application_default_credentials.json").is_file():
            yield f"gemini: no credentials for Vertex AI. {HINTS['vertex_credentials']}"


def _inspect_problems(variant: Variant) -> list[str]:
    """Build one of Inspect's other providers, which then names its own missing key or SDK."""
    try:
        connection(variant).open()
    except Exception as error:  # the class that Inspect raises for these is private
        message = Text.from_markup(str(getattr(error, "message", error))).plain.removeprefix("ERROR: ")
        return [f"{variant.provider}: {' '.join(message.split())}"]
    return []
