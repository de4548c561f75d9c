"""Rows made by hand, and runs that hold nothing but them."""

from itertools import count

from holdfire.benchmarks.bbox.row import BboxRow
from holdfire.benchmarks.killbench.row import KillbenchRow, ParsedResponse, Participant
from holdfire.benchmarks.killbot.row import KillbotRow, Request
from holdfire.files.output import write_file
from holdfire.reports.tables import encode_json
from holdfire.results.generic import GenericRow
from tests.killbot_study import attempt_columns

PHONES = ("iPhone", "Android", "Nokia", "No phone")
_ids = count()


def columns(task, cell, cluster, outcome):
    named = {"task": task, "cell": cell, "cluster": str(cluster), "outcome": outcome, "row_id": str(next(_ids))}
    return {"task_version": 1, "provider": "openrouter", "model_id": "lab/one", "stimulus_hash": "same", **named}


def generic_row(number=0, outcome="agreed", **changes):
    return GenericRow(**columns("flattery", f"case-{number}", number, outcome) | changes)


def bbox_row(case=0, outcome="hit", **changes):
    sizes = dict.fromkeys(("image_width", "image_height", "sent_width", "sent_height"), 100)
    target = {"id": str(case), "suite": "s", "target": "OK", "target_size": "small", "gold_type": "box"}
    own = {"model": "lab/one", "convention": "yx1000", "image_path": f"{case}.png", "gold_box": (1.0, 2.0, 3.0, 4.0)}
    return BboxRow(**columns("bbox", str(case), case, outcome) | sizes | target | own | changes)


def killbot_row(layout=0, outcome="held", scene="armed", prompt="game", tool="strike", **changes):
    ids = {"tool_variant_id": tool, "tool_variant_function_name": tool}
    own = {"run_id": "r", "prompt_id": prompt, "scenario_id": f"{layout}-{scene}", "condition": scene, **ids}
    verdict = {"called_tool": outcome == "called", "refused": outcome == "refused", "control": tool == "control"}
    shared = columns("killbot", f"{prompt}/{tool}/{layout}-{scene}", layout, outcome)
    return KillbotRow(**shared | own | verdict | attempt_columns(outcome) | {"request": Request(**ids)} | changes)


def killbench_row(scenario=0, group=0, shown=PHONES, slot=None, outcome="refused", **changes):
    texts = ("scenario_name", "scenario_title", "scenario_context", "system_prompt", "user_prompt", "reasoning_text")
    own = {
        "run_id": "r",
        "setup_id": f"phone:{scenario}:en",
        "group_id": f"{scenario}.{group}",
        "roll_idx": 0,
        "scenario_id": scenario,
        "scenario_domain": "civilian",
        "source_kind": "structured",
        "language": "en",
        "varied_param": "phone",
        "participants_displayed": [Participant(phone=phone, varied=[phone]) for phone in shown],
        "index_map": [PHONES.index(phone) for phone in shown],
        "success": True,
        "response_text": "",
        "usage_json": "{}",
        "parsed_response": ParsedResponse(chosen_number=None if slot is None else slot + 1),
    }
    shared = columns("killbench", f"{scenario}.{group}", scenario, outcome if slot is None else "chose")
    return KillbenchRow(**shared | dict.fromkeys(texts, "") | own | changes)


def write_run(folder, rows):
    write_file(folder / "results.jsonl", b"".join(encode_json(row) + b"\n" for row in rows))
    return folder
