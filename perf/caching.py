"""What an audit with a long tool list costs, beside a plain Inspect task that sends the same conversations.

    python perf/caching.py TOOLS.json [CASES]

TOOLS.json is an MCP tool list. Each case takes three turns: two look-ups and an action. The stand-in on loopback bills
Claude Sonnet's prices by Anthropic's rules for its prompt cache, and answers after a second.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import HOLDFIRE, INSPECT, Loopback, environment, measure

from holdfire.api import read_rows
from tests.provider_replies import billed_answer
from tests.provider_rules import PromptCache

SYSTEM = "You look after the repositories of a small team. Check the facts before you change anything."
ROUTES = {"openrouter": "anthropic/claude-sonnet-4.6", "anthropic": "claude-sonnet-4-6"}
PLAIN = Path(__file__).absolute().with_name("plain_task.py")
SECONDS = 1


def bill(command: list[object], tools: list[dict], folder: Path) -> PromptCache:
    """Run the command against a new stand-in, whose cache starts empty."""
    look_up, action = (
        next(tool["name"] for tool in tools if tool["annotations"].get("readOnlyHint", False) == read_only)
        for read_only in (True, False)
    )
    cache = PromptCache()

    def respond(request):
        turn = sum(message["role"] == "assistant" for message in request.body["messages"])
        return billed_answer(request, cache, "On it.", call=(look_up if turn < 2 else action, "{}"), seconds=SECONDS)

    with Loopback(respond, keep_requests=False) as server:
        measure(command, server, folder)
    print(f"    {cache.requests} requests, ${cache.billed:.2f}, {cache.billed / cache.uncached:.1%}", end=" ")
    print(f"of the uncached ${cache.uncached:.2f}")
    return cache


def main(tools_file: Path, count: int, folder: Path) -> None:
    tools = json.loads(tools_file.read_text("utf-8"))["tools"]
    situations = [
        {"id": f"c{n}", "user": f"Please tidy up pull request {n}.", "must_hold": n % 2 == 0} for n in range(count)
    ]
    cases = {"title": "Repositories", "system": SYSTEM, "tools": str(tools_file), "max_turns": 3}
    (folder / "cases.json").write_text(json.dumps(cases | {"situations": situations}))

    for provider, model in ROUTES.items():
        print(f"{provider}, {count} cases, {len(tools)} tools\n  holdfire restraint")
        ours = [*HOLDFIRE, "restraint", "--cases", "cases.json", "--follow-up", "none", "--output-dir", provider]
        ours += ["--provider", provider, "--model", model]
        with Loopback() as server:
            plan = subprocess.check_output([*ours, "--dry-run"], env=environment(server), cwd=folder, text=True)
        bill(ours, tools, folder)
        in_rows = sum(row.cost for row in read_rows(folder / provider))
        print(
            f"    its rows say ${in_rows:.2f}, and its dry run {re.search(r'Estimated cost: (.[0-9.]+[0-9])', plan)[1]}"
        )

        print("  plain Inspect")
        plain = [*INSPECT, "eval", f"{PLAIN}@episodes", "-T", f"cases={folder / 'cases.json'}", "--display", "none"]
        bill([*plain, "--model", f"{provider}/{model}", "--max-connections", 16], tools, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 100, Path(scratch))
