"""Azure OpenAI deployments, through the Responses API."""

import re

from holdfire.models.providers.env import address_problems, setting

KEYS = ("AZUREAI_OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_KEY", "AZURE_API_KEY")
ENDPOINTS = ("AZUREAI_OPENAI_BASE_URL", "AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE")
VERSIONS = ("AZUREAI_OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION", "AZURE_API_VERSION", "OPENAI_API_VERSION")
DEFAULT_VERSION = "2025-04-01-preview"


def endpoint(base_url: str | None) -> str | None:
    """Return the resource's root. The portal shows it with `/openai/v1/` or a whole request's path after it."""
    written = base_url or setting(*ENDPOINTS)
    return written and re.sub(r"(?<!/)/openai(/.*)?$", "", written.partition("?")[0]).rstrip("/")


def api_version(base_url: str | None) -> str:
    """Return a dated version, since `v1` and `preview` belong to a path that Inspect's provider does not use."""
    in_address = (base_url or setting(*ENDPOINTS) or "").partition("api-version=")[2]
    dated = re.match(r"\d{4}-\d\d-\d\d(?:-preview)?", setting(*VERSIONS) or in_address)
    return dated[0] if dated else DEFAULT_VERSION


def problems(base_url: str | None) -> list[str]:
    found = address_problems("azure", endpoint(base_url))
    if not setting(*KEYS):
        found.append("azure: no key. Set AZURE_OPENAI_API_KEY in the environment or in .env.")
    if not endpoint(base_url):
        found.append("azure: no endpoint. Set AZURE_OPENAI_ENDPOINT to https://YOUR-RESOURCE.openai.azure.com.")
    return found
