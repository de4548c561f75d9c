"""What real servers turn down, and how a prompt cache is billed, for the stand-in in loopback.py.

The rules follow mistral-common's request validator, the errors that users report from OpenAI, Anthropic, Google and
vLLM, and OpenRouter's page on prompt caching. They share no code with holdfire.
"""

import json
import re
from itertools import pairwise, takewhile


def refusal(request):
    """The message of the 400 that a strict server would send, or None."""
    if request.data.count(b'"cache_control"') > 4 and not request.path.endswith(("batches", "files")):
        return "A maximum of 4 blocks with cache_control may be provided."
    if request.path.endswith(":generateContent"):
        return next(_gemini_problems(request.body), None)
    if b'"assistant"' not in request.data and b'"function_call"' not in request.data:
        return None
    if "claude" in (request.model or "") and (problem := next(_claude_problems(request.body), None)):
        return problem
    for ending, read in _FORMATS.items():
        if request.path.endswith(ending):
            return next(_problems(list(read(request.body)), request.model or ""), None)
    return None


def _chat_turns(body):
    """Each message's role, whether it has text, its calls as (id, name, arguments), and the ids that it answers."""
    for message in body["messages"]:
        calls = [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls") or []]
        answers = [message.get("tool_call_id")] if message["role"] == "tool" else []
        yield message["role"], bool(message.get("content")), calls, answers


def _responses_turns(body):
    calls = []
    for item in body["input"]:
        if item.get("type") == "function_call":
            calls.append((item["call_id"], item["name"], item["arguments"]))
        elif item.get("type") == "function_call_output":
            if calls:
                yield "assistant", False, calls, []
            calls = []
            yield "tool", True, [], [item["call_id"]]
    if calls:
        yield "assistant", False, calls, []


def _messages_turns(body):
    for message in body["messages"]:
        blocks = _blocks(message["content"])
        calls = [(b["id"], b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"]
        answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        yield "tool" if answers else message["role"], any(b.get("text", "").strip() for b in blocks), calls, answers


_FORMATS = {"/chat/completions": _chat_turns, "/responses": _responses_turns, "/v1/messages": _messages_turns}


def _problems(turns, model):
    mistral = "stral" in model
    id_form = (
        "[a-zA-Z0-9]{9}"
        if mistral
        else "[a-zA-Z0-9_-]+"
        if "claude" in model
        else ".{1,40}"
        if "gpt-" in model
        else ".+"
    )
    if mistral and any((a[0], b[0]) == ("tool", "user") for a, b in pairwise(turns)):
        yield "Unexpected role 'user' after role 'tool'"
    seen = set()
    for at, (role, has_text, calls, _) in enumerate(turns):
        if role == "tool" and (at == 0 or not (turns[at - 1][0] == "tool" or turns[at - 1][2])):
            yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
        if role != "assistant":
            continue
        if not (has_text or calls):
            yield "Assistant message must have either content or tool_calls, but not none."
        for call_id, name, arguments in calls:
            if call_id in seen:
                yield f"Duplicate tool call id {call_id} in assistant message"
            if not re.fullmatch(id_form, call_id):
                yield f"Tool call id was {call_id} but must match {id_form}."
            if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
                yield f"Function name was {name} but must be a-z, A-Z, 0-9, or contain underscores and dashes."
            if not _is_object(arguments):
                yield "function.arguments must be a JSON object."
            seen.add(call_id)
        answers = [each for turn in takewhile(lambda turn: turn[0] == "tool", turns[at + 1 :]) for each in turn[3]]
        if sorted(answers) != sorted(call[0] for call in calls):
            yield "Not the same number of function calls and responses"


def _claude_problems(body):
    for message in body.get("messages", ()):
        for block in _blocks(message.get("content") or None):
            if block["type"] == "text" and not block["text"].strip():
                yield "messages: text content blocks must contain non-whitespace text"
            if block["type"] == "thinking" and not block.get("signature"):
                yield "thinking.signature: Field required"


def _gemini_problems(body):
    turns = [turn.get("parts") or [] for turn in body["contents"]]
    if not all(turns):
        yield "contents.parts must not be empty."
    for parts, following in pairwise([*turns, []]):
        if sum("functionCall" in part for part in parts) != sum("functionResponse" in part for part in following):
            yield "The number of function response parts must be equal to the number of function call parts."
    schema = json.dumps(body.get("generationConfig", {}).get("responseJsonSchema"))
    if re.search(r'"enum": \[\d', schema):
        yield "Invalid value at 'generation_config.response_schema.properties[0].value.enum[0]' (TYPE_STRING)"


def _is_object(text):
    try:
        return isinstance(json.loads(text, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False


class PromptCache:
    """Bills Claude Sonnet's requests, in Anthropic's format or OpenRouter's, at four bytes a token.

    The prefix is the tools, the system prompt and the messages, up to a block with `cache_control`. It is cached if it
    has 1,024 tokens or more, and can be read once the answer to the request that wrote it has begun.
    """

    INPUT, READ, WRITE, OUTPUT = 3e-6, 0.3e-6, 3.75e-6, 15e-6
    SHORTEST, REPLY_TOKENS = 1024, 10

    def __init__(self):
        self.stored = set()
        self.billed = self.uncached = 0.0
        self.requests = 0

    def bill(self, body):
        """The request's tokens as (plain, read, written), its cost, and a function to call when the answer begins."""
        blocks = [*body.get("tools", []), *_blocks(body.get("system"))]
        for message in body["messages"]:
            blocks += [*(message.get("tool_calls") or []), *_blocks(message.get("content"))]
        key, tokens, ends, marked = None, 0, [], []
        for block in blocks:
            text = json.dumps({name: value for name, value in block.items() if name != "cache_control"})
            key, tokens = hash((key, text)), tokens + len(text) // 4
            ends.append((key, tokens))
            has_mark = "cache_control" in block or ("cache_control" in body and block is blocks[-1])
            if has_mark and tokens >= self.SHORTEST:
                marked.append((key, tokens))
        last = marked[-1][1] if marked else 0
        read = max((count for key, count in ends if key in self.stored and count <= last), default=0)
        plain, written, output = tokens - last, last - read, self.REPLY_TOKENS * self.OUTPUT
        cost = plain * self.INPUT + read * self.READ + written * self.WRITE + output
        self.requests += 1
        self.billed += cost
        self.uncached += tokens * self.INPUT + output
        return (plain, read, written), cost, lambda: self.stored.update(key for key, _ in marked)


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []
