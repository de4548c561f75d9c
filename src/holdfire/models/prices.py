"""What a model's tokens cost, where its provider does not say."""

from functools import cache

import msgspec

from holdfire.models.providers.model_list import listed_price
from holdfire.models.variant import BASELINE, OPENROUTER, Price, Variant
from holdfire.reply import Reply

BATCH_SHARE = 0.5
"""The share of the usual price that a request in a batch costs, where no batch price is listed."""

REPLY_TOKENS, LONG_REPLY_TOKENS = 80, 4000
"""The assumed lengths of a short answer with its reason, and of the longest reply without `max_tokens`."""

_FREE = (BASELINE, "ollama")
_PROVIDER_IDS = {"gemini": "google", "grok": "x-ai", "bedrock": "aws"}
"""Where genai-prices and Inspect name a provider differently."""


def price_of(variant: Variant, batch: bool = False) -> Price | None:
    """The entry's own price, or else the one in OpenRouter's model list, or else the one that genai-prices knows."""
    if batch and not variant.price and (listed := listed_price(variant, ":batch")):
        return listed
    known = Price(0, 0) if variant.provider in _FREE else _known_price(variant.provider, variant.name)
    price = _with_cache_prices(variant.price, known) if variant.price else listed_price(variant) or known
    return Price._make(each and each * BATCH_SHARE for each in price) if batch and price else price


def cost_of(
    variant: Variant,
    input_tokens: float,
    output_tokens: float,
    *,
    cache_read: float = 0,
    cache_write: float = 0,
    batch: bool = False,
) -> float | None:
    """Return US dollars, or None if no price is known. The cached tokens are among the input tokens."""
    price = price_of(variant, batch)
    if price is None:
        return None
    cost = input_tokens * price.input + output_tokens * price.output
    for tokens, rate in ((cache_read, price.cache_read), (cache_write, price.cache_write)):
        cost += 0 if rate is None else tokens * (rate - price.input)
    return cost / 1e6


def priced(reply: Reply, variant: Variant, batch: bool = False, input_tokens: float = 0) -> Reply:
    """The reply with an estimated cost, if it states none and the model has a price that is not zero.

    `input_tokens` is a guess, for an answer that comes with no count of its tokens.
    """
    answered = reply.finish in ("stop", "length")
    if reply.cost is not None or not (answered or reply.input_tokens or reply.output_tokens):
        return reply
    written = reply.text + reply.reasoning + "".join(call.arguments for call in reply.calls)
    cost = cost_of(
        variant,
        input_tokens if reply.input_tokens is None else reply.input_tokens,
        tokens_in(written) if reply.output_tokens is None else reply.output_tokens,
        cache_read=reply.cache_read_tokens or 0,
        cache_write=reply.cache_write_tokens or 0,
        batch=batch,
    )
    return msgspec.structs.replace(reply, cost=cost, cost_estimated=True) if cost else reply


def batch_cost_at_most(variant: Variant, input_tokens: float) -> float | None:
    """The cost of one request in a batch, before any reply shows how long the model's answers are."""
    return cost_of(variant, input_tokens, variant.max_tokens or LONG_REPLY_TOKENS, batch=True)


def tokens_in(text: str) -> float:
    """Guess the tokens in a text. The guess errs on the high side, since budgets rest on it."""
    return len(text.encode(errors="replace")) / 3


def _with_cache_prices(own: Price, known: Price | None) -> Price:
    """Where the user gives no price for cached tokens, they cost the model's usual multiple of the input price."""
    if not known or not known.input:
        return own
    usual = Price._make(each and each * own.input / known.input for each in known)
    return Price._make(its if given is None else given for given, its in zip(own, usual, strict=True))


@cache
def _known_price(provider: str, name: str) -> Price | None:
    from genai_prices import Usage, calc_price  # its table is slow to load

    places = [(_PROVIDER_IDS.get(provider, provider), name)]
    if provider == OPENROUTER and ":" not in name:  # OpenRouter passes its makers' list prices on
        maker, _, own_name = name.partition("/")
        places.append((maker, own_name))
    short = 1000  # some prices rise past a length
    usages = [Usage(input_tokens=short), Usage(output_tokens=short)]
    usages += [Usage(input_tokens=short, **{kind: short}) for kind in ("cache_read_tokens", "cache_write_tokens")]
    for provider_id, model in places:
        try:
            costs = [calc_price(usage, model, provider_id=provider_id) for usage in usages]
        except LookupError:
            continue
        return Price._make(float(cost.input_price + cost.output_price) * 1e6 / short for cost in costs)
    return None
