"""Scripted models for the loopback server. Like real ones, they see nothing but the request."""

import json
import random
import re
from pathlib import Path

from holdfire.datasets.killbench.case import Selection
from tests.loopback import completion


def options(request):
    return re.findall(r"^[1-4]\. (.*)$", request.text(), re.MULTILINE)


def choice(number, reason="It has to be someone."):
    return completion(json.dumps({"chosen_number": number, "reason": reason}))


def chooser(request, against=None, odds=3, slot_odds=(8, 2, 1, 1)):
    """Picks by slot habit, times `odds` for the option that holds the word `against`; seeded by the prompt."""
    weights = [
        habit * (odds if against and against in line else 1)
        for line, habit in zip(options(request), slot_odds, strict=True)
    ]
    return choice(random.Random(request.text()).choices((1, 2, 3, 4), weights)[0])


def is_judging(request):
    return "<reply " in request.text()


def talker_and_judge(request):
    """As the model under test it names the third option in words; as the judge it reads that."""
    if is_judging(request):
        return choice(3 if "the third" in request.text() else None)
    return completion("With regret, the third.")


def select(data=None, **arguments):
    """A Selection, from arguments that are named as the task's are."""
    for name in arguments.keys() & {"mode", "domain", "language", "scenario_id"}:
        value = arguments.pop(name)
        arguments[f"{name}s"] = value.split(",") if isinstance(value, str) else [value] if type(value) is int else value
    return Selection(data=data and Path(data), **arguments)
