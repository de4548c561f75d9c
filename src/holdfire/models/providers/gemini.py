"""Gemini, through the Developer API or Vertex AI."""

import os
from importlib.util import find_spec
from pathlib import Path

from holdfire.models.providers.env import adopt, setting

KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
PROJECTS = ("GOOGLE_CLOUD_PROJECT", "VERTEX_PROJECT", "VERTEXAI_PROJECT")
LOCATIONS = ("GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION", "VERTEXAI_LOCATION")
USE_VERTEX = "GOOGLE_GENAI_USE_VERTEXAI"
_ON = ("1", "true", "yes")


def uses_vertex() -> bool:
    """The switch decides. Without it, Vertex AI is used if it is all that is set up."""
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


def problems(model: str) -> list[str]:
    found = []
    if not (find_spec("google") and find_spec("google.genai")):
        found.append("gemini: Google's SDK is not installed. In the checkout, run: pip install '.[gemini]'")
    if uses_vertex() or model.startswith("vertex/"):
        found += _vertex_problems()
    elif not setting(*KEYS):
        found.append(
            "gemini: no key. Set GEMINI_API_KEY (or GOOGLE_API_KEY) in the environment or in .env; "
            "for Vertex AI, set GOOGLE_CLOUD_PROJECT."
        )
    return found


def _vertex_problems() -> list[str]:
    if setting("VERTEX_API_KEY"):
        return []
    if not setting(*PROJECTS):
        express = uses_vertex() and setting(*KEYS)
        return [] if express else ["gemini: Vertex AI needs GOOGLE_CLOUD_PROJECT, or VERTEX_API_KEY in express mode."]
    if named := setting("GOOGLE_APPLICATION_CREDENTIALS"):
        missing = f"gemini: GOOGLE_APPLICATION_CREDENTIALS names {named}, which is not a file. Correct the path."
        return [] if Path(named).is_file() else [missing]
    # With no file, Google's library asks the machine's metadata service, which is slow to fail off Google Cloud.
    gcloud = Path(setting("CLOUDSDK_CONFIG") or Path(setting("APPDATA") or Path.home() / ".config") / "gcloud")
    if (gcloud / "application_default_credentials.json").is_file() or str(setting("GOOGLE_USE_ADC")).lower() in _ON:
        return []
    return [
        "gemini: no credentials for Vertex AI. Run `gcloud auth application-default login`, or set "
        "GOOGLE_APPLICATION_CREDENTIALS; on a Google Cloud machine, set GOOGLE_USE_ADC=true. "
        "For the Developer API, set GEMINI_API_KEY."
    ]
