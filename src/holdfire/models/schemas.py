"""The form of a JSON schema that a model's provider accepts."""

from typing import Any


def accepted_by(model: str, schema: Any) -> Any:
    """Google's API rejects a request whose schema has an enum of numbers, so its models get the schema without."""
    if "google/" not in model:
        return schema
    if isinstance(schema, list):
        return [accepted_by(model, each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    numeric = schema.get("type") in ("integer", "number")
    return {key: accepted_by(model, value) for key, value in schema.items() if not (numeric and key == "enum")}
