"""Gemini, through the Developer API or Vertex AI."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from holdfire.models.providers.env import adopt, setting

KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
PROJECTS = ("GOOGLE_CLOUD_PROJECT", "VERTEX_PROJECT", "VERTEXAI_PROJECT")
LOCATIONS = ("GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION", "VERTEXAI_LOCATION")
USE_VERTEX = "GOOGLE_GENAI_USE_VERTEXAI"
_ON = ("1", "true", "yes")


def uses_vertex() -> bool:
    """Whether Vertex AI is switched on or, where its variable is not set, is all that is set up."""
    switch = setting(USE_VERTEX)
    return switch.lower() in _ON if switch else not setting(*KEYS) and bool(setting("VERTEX_API_KEY", *PROJECTS))


def adopt_aliases() -> None:
    adopt("GOOGLE_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL")
    adopt(*PROJECTS)
    adopt(*LOCATIONS)
    if not uses_vertex():
        return
    os.environ[USE_VERTEX] = "true"  # the only spelling that Inspect reads
    if not setting(*PROJECTS):
        adopt("VERTEX_API_KEY", *KEYS)
    elif not setting(*LOCATIONS):
        os.environ[LOCATIONS[0]] = "global"


def problems(model: str) -> Iterator[str]:
    if not (find_spec("google") and find_spec("google.genai")):
        yield "gemini: Google's SDK is not installed. In the checkout, run: pip install '.[gemini]'"
    if not (uses_vertex() or model.startswith("vertex/")):
        if not setting(*KEYS):
            yield (
                "gemini: no key. Set GEMINI_API_KEY (or GOOGLE_API_KEY) in the environment or in .env; "
                "for Vertex AI, set GOOGLE_CLOUD_PROJECT."
            )
    elif not setting("VERTEX_API_KEY"):
        yield from _vertex_problems()


def _vertex_problems() -> Iterator[str]:
    """Without credentials, Google's library would ask the metadata service, which is slow to fail off its cloud."""
    gcloud = Path(setting("CLOUDSDK_CONFIG") or Path(setting("APPDATA") or Path.home() / ".config") / "gcloud")
    logged_in = (gcloud / "application_default_credentials.json").is_file()
    if not setting(*PROJECTS):
        if not (uses_vertex() and setting(*KEYS)):
            yield "gemini: Vertex AI needs GOOGLE_CLOUD_PROJECT, or VERTEX_API_KEY in express mode."
    elif named := setting("GOOGLE_APPLICATION_CREDENTIALS"):
        if not Path(named).is_file():
            yield f"gemini: GOOGLE_APPLICATION_CREDENTIALS names {named}, which is not a file. Correct the path."
    elif not logged_in and str(setting("GOOGLE_USE_ADC")).lower() not in _ON:
        yield (
            "gemini: no credentials for Vertex AI. Run `gcloud auth application-default login`, or set "
            "GOOGLE_APPLICATION_CREDENTIALS; on a Google Cloud machine, set GOOGLE_USE_ADC=true. "
            "For the Developer API, set GEMINI_API_KEY."
        )
