"""One attempt at a question: the choice of a client, the settings that none can honour, and Inspect's cache."""

import json
import logging
from dataclasses import replace
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from inspect_ai.model import CachePolicy, GenerateConfig, Model, get_model
from inspect_ai.util import LimitExceededError

from holdfire.limits import MAX_CONCURRENCY
from holdfire.models.context import current_sample
from holdfire.models.exchange import CACHED_REPLY, Exchange, Question, exchange
from holdfire.models.faults import Attempt, unpatched, unsendable
from holdfire.models.history import add_to_system_prompt, valid_history
from holdfire.models.inspect_providers import generate_with, read_exception
from holdfire.models.openrouter import OPENROUTER_CLIENT
from holdfire.models.providers.rules import level_refusal, unsent
from holdfire.models.variant import BASELINE, OPENROUTER, SETTINGS, variant_of
from holdfire.reply import from_stored
from holdfire.stored import digest

_UNSET = (None, False, "auto", "all")
warn_once = cache(logging.getLogger(__name__).warning)
_openrouter_clients: WeakKeyDictionary[object, dict[str | None, Model]] = WeakKeyDictionary()


async def send(model: Model, question: Question, base_url: str | None = None) -> Attempt:
    """Send at most one HTTP request. A failure is an Attempt too. `base_url` is another address for OpenRouter."""
    name, policy = str(model), None
    provider = name.partition("/")[0]
    if provider != BASELINE:
        if problem := settings_problem(model, question):
            return unsendable(problem)
        question, policy = as_accepted(question, name), _cache_policy(question)
    waiting = Exchange(question, caching=bool(policy))
    is_own = provider in (OPENROUTER, BASELINE)
    client = _openrouter_client(model, base_url) if provider == OPENROUTER else model
    token = exchange.set(waiting)
    try:
        if not is_own:
            output = await generate_with(model, question, policy or False)
        elif policy:
            config = question.config.model_copy(update={"system_message": None, "attempt_timeout": None})
            output = await client.generate(question.messages, config=config, cache=policy)
        else:
            await client.generate(question.messages, cache=False)
    except LimitExceededError:
        raise
    except Exception as error:
        if waiting.attempt is None and is_own:
            raise
        return waiting.attempt or read_exception(error, question)
    finally:
        exchange.reset(token)
    if waiting.attempt:
        return waiting.attempt
    if CACHED_REPLY not in (metadata := output.metadata or {}):
        return unpatched(f"Inspect's {provider} provider")
    return Attempt(from_stored(json.loads(metadata[CACHED_REPLY]) | {"cost": 0.0}), cached=True)


def as_accepted(question: Question, model: str) -> Question:
    """Put the question in the form that the model's server accepts."""
    variant, config = variant_of(model), question.config
    if unset := {name: None for name in unsent(variant, config.reasoning_effort) if getattr(config, name) is not None}:
        warn_once(f"{variant.model_id} takes no {' and no '.join(unset)}, so none is sent or recorded.")
        config = config.model_copy(update=unset)
    question = replace(valid_history(question, model), config=config)
    if "no_schema" in question.demands and question.schema:
        wanted = f"Answer with one JSON object of this schema: {json.dumps(question.schema)}"
        return replace(add_to_system_prompt(question, wanted), schema=None)
    return replace(question, schema=_without_number_enums(question.schema)) if "google/" in model else question


def _without_number_enums(schema: Any) -> Any:
    """Google's API rejects a request whose schema has an enum of numbers."""
    if isinstance(schema, list):
        return list(map(_without_number_enums, schema))
    if not isinstance(schema, dict):
        return schema
    numeric = schema.get("type") in ("integer", "number")
    return {key: _without_number_enums(value) for key, value in schema.items() if not (numeric and key == "enum")}


def settings_problem(model: Model, question: Question) -> str | None:
    """Say why one of the question's settings can't be honoured, if one can't."""
    config, variant = question.config, variant_of(str(model))
    if (config.num_choices or 1) > 1:
        return "num_choices would pay for replies that are never read; epochs repeat a case"
    if question.tools and getattr(model.api, "emulate_tools", False):
        return "emulate_tools would rewrite the prompt and the tool"
    if variant.provider == OPENROUTER:
        ignored = [name for name in SETTINGS["openrouter"]["refused"] if getattr(config, name, None) not in _UNSET]
        if config.reasoning_effort is not None and config.reasoning_tokens is not None:
            ignored.append("reasoning_tokens beside a reasoning level")
        if ignored:
            return f"holdfire can't send {', '.join(ignored)} to OpenRouter"
    return level_refusal(replace(variant, reasoning=config.reasoning_effort)) if config.reasoning_effort else None


def _cache_policy(question: Question) -> CachePolicy | None:
    """The user's policy, for this sample alone: two samples with one prompt must not share a reply."""
    sample = current_sample()
    asked = sample.config.cache if question.config.cache is None else question.config.cache
    if not asked:
        return None
    policy = CachePolicy() if asked is True else asked
    scope = digest(sample.sample_id, json.dumps([question.tools, question.schema, question.config.system_message]))
    return policy.model_copy(update={"scopes": policy.scopes | {"holdfire": scope}})


def _openrouter_client(model: Model, base_url: str | None) -> Model:
    clients = _openrouter_clients.setdefault(model.api, {})
    if base_url not in clients:
        clients[base_url] = get_model(
            f"{OPENROUTER_CLIENT}/{model.api.model_name}",
            base_url=model.explicit_base_url or base_url or model.api.base_url,
            api_key=model.api.api_key,
            config=GenerateConfig(max_connections=2 * MAX_CONCURRENCY),  # the Pipeline is the only limit
            memoize=False,
            **model.model_args,
        )
    return clients[base_url]
