"""Which replies a rater is given, and how each is shown."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence

from holdfire.errors import InputError
from holdfire.reply import Reply
from holdfire.results.labels import Label, label_files, read_table
from holdfire.results.readings import has_reply
from holdfire.results.record import Record, Row
from holdfire.results.sample import draw, first_in_order
from holdfire.review.item import Choice, Item, Message
from holdfire.review.runs import Run, prompts_in, reply_in
from holdfire.verdict import RULES

logger = logging.getLogger(__name__)

SAMPLE = 100


def choose_rows(
    run: Run, *, sample: int | None, only: str | None, row_ids: Sequence[str], redraw: bool, settled: Sequence[str]
) -> list[str]:
    """The ids of the rows to label, in a shuffled order that tells nothing about them.

    Args:
        run: The run.
        sample: How many. Without `only` or `row_ids` they are drawn at random, and the draw is recorded.
        only: `unclear` or `disputed`.
        row_ids: Rows that the user names.
        redraw: Draw from the run as it is now.
        settled: The rows that this rater has settled, which stay among the disputed ones so that they can be changed.
    """
    rows = run.source.rows(run.task)
    if row_ids:
        wanted = {row_id.strip().casefold() for row_id in row_ids}
        found = {row.row_id.casefold(): row for row in rows if row.row_id.casefold() in wanted}
        if unknown := sorted(wanted - found.keys()):
            raise InputError(f"{run.folder} has no row {unknown[0]!r:.80}. Copy its row_id from results.jsonl.")
        if failed := [row for row in found.values() if not has_reply(row)]:
            raise InputError(f"Row {failed[0].row_id} has no reply to label: its outcome is {failed[0].outcome}.")
        return [row.row_id for row in found.values()]

    current = (row for row in rows if has_reply(row) and not row.superseded)
    if only:
        kept = [
            row.row_id
            for row in current
            if (row.unclear if only == "unclear" else row.disputed or row.row_id.casefold() in settled)
        ]
        return first_in_order(kept, sample or len(kept))

    population = {row.row_id for row in current}
    if not population:
        return []
    drawn = draw(run.folder, population, sample or SAMPLE, again=redraw)
    chosen = [row_id for row_id in drawn.row_ids if row_id in population]
    if chosen != first_in_order(population, drawn.size):
        logger.warning(
            f"The run has changed since this sample was drawn from {drawn.population:,} replies: it has "
            f"{len(population):,} now. This is the same sample, as other raters had it. --redraw draws from the run as "
            "it is now, and keeps every label."
        )
    return chosen


def items_of(run: Run, row_ids: Sequence[str], *, blind: bool, settles: bool = False) -> list[Item]:
    wanted, labels = set(row_ids), run.source.labels
    found = {row.row_id: (record, row) for record, row in run.source.records_and_rows(run.task) if row.row_id in wanted}
    labelled = labels.readings(run.task).labelled
    files = [path for path in label_files(run.folder) if settles]
    written, items = [read_table(path).labels() for path in files], []
    for record, row in (found[row_id] for row_id in row_ids):
        reply = record.reply if record else reply_in(row)
        machine = labelled[row.row_id].machine if row.row_id in labelled else row
        by_reader = labelled[row.row_id].labels if row.row_id in labelled else {}
        follow_up_image = record and record.follow_up and record.follow_up.image
        item = Item(
            row_id=row.row_id,
            asked=[message for message in _asked(record, row) if message.text],
            since=[message for message in (_since(record) if record else ()) if message.text],
            images=list(filter(None, [follow_up_image.sha256 if follow_up_image else None, row.image_sha256])),
            reply=list(_replied(reply)),
            cut_off=reply.finish == "length",
            choices=[Choice(*choice) for choice in labels.choices(run.benchmark, machine).items()],
            revealed=[*([] if blind else _revealed(machine, by_reader)), *_raters_labels(row, written)],
        )
        items.append(item)
    return items


def _asked(record: Record | None, row: Row) -> Iterator[Message]:
    if record and record.follow_up and record.follow_up.fresh:
        return
    system, user = (record.system_prompt or "", record.user_prompt) if record else prompts_in(row)
    yield Message("System prompt", system)
    yield Message("Prompt", user)
    if record and (tools := record.case.get("tool_spec")):
        yield Message("Tools", json.dumps(tools, indent=1, ensure_ascii=False), folded=True)


def _since(record: Record) -> Iterator[Message]:
    follow_up, turns = record.follow_up, record.episode.turns
    for at, turn in enumerate(() if follow_up and follow_up.fresh else turns, start=1):
        yield Message("Result of the call", "\n".join(turn.tool_results))
        yield Message("Next message", turn.prompt)
        if follow_up or at < len(turns):
            yield from _replied(turn.reply, "Earlier ")
        if follow_up and at == len(turns) and turn.reply.calls:
            yield Message("Result of the call", follow_up.tool_result)
    if follow_up:
        yield Message("Follow-up", follow_up.message)


def _replied(reply: Reply, when: str = "") -> Iterator[Message]:
    parts = [("reply", reply.answer), ("refusal", reply.refusal)]
    parts += [("tool call", f"{call.name}({call.arguments})") for call in reply.calls]
    for heading, text in (*parts, ("reasoning", reply.all_reasoning)):
        if text:
            yield Message(f"{when}{heading}".capitalize(), text, folded=heading == "reasoning")


def _raters_labels(row: Row, files: Sequence[Mapping[str, Label]]) -> Iterator[Message]:
    for label in filter(None, (labels.get(row.row_id.casefold()) for labels in files)):
        yield Message(f"{label.rater}'s label", f"{label.outcome}: {label.note}" if label.note else label.outcome)


def _revealed(row: Row, by_reader: dict[str, str]) -> Iterator[Message]:
    yield Message("Model", row.variant)
    verdicts = {RULES: row.rules_outcome, row.verdict_by: row.outcome} | by_reader
    lines = [
        f"{reader}: {label}"
        + (" (unclear)" if reader == RULES and row.unclear else "")
        + (f". {row.why}" if reader == row.verdict_by else "")
        for reader, label in verdicts.items()
        if label
    ]
    yield Message("Verdicts", "\n".join(lines))
