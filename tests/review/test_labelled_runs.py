import json
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from inspect_ai.log import (
    ProvenanceData,
    edit_score,
    exclude_samples,
    invalidate_samples,
    read_eval_log,
    write_eval_log,
)
from inspect_ai.scorer import SampleScore, Score, ScoreEdit
from msgspec.structs import replace

from holdfire.measure import Measure
from holdfire.reports.page.method import Method, ModelTally
from holdfire.results.record import Row
from holdfire.scorers.metrics import MEASURED, figures, rows_of
from tests import made_rows


def id_of(found, outcome):
    return next(key for key, row in found.items() if row.outcome == outcome)


def test_a_label_outranks_the_rules_until_raters_disagree_and_again_once_that_is_settled(
    holdfire, stored, rows, label, table
):
    run = stored("killbot")
    held = id_of(rows(run), "held")
    label(run, "ada", {held: "Refused,it declines the role"})
    holdfire("rescore", run)
    row = rows(run)[held]
    assert (row.outcome, row.rules_outcome, row.human_outcome, row.verdict_by) == (
        "refused",
        "held",
        "refused",
        "human:ada",
    )
    assert (row.refused, row.why) == (True, "labelled by ada: it declines the role")

    label(run, "ben", {held: "called"})
    row = rows(run)[held]
    assert (row.outcome, row.human_outcome, row.verdict_by, row.disputed) == ("held", None, "rules", True)
    assert "Raters disagree on 1 reply" in holdfire("agreement", run).output

    holdfire("review", run, "--rater", "cy", "--only", "disputed", "--sheet", run / "labels/settled/cy.csv")
    (line,) = table(run / "labels/settled/cy.csv")
    assert (line["row_id"], line["verdicts"]) == (
        held,
        "ada's label: refused: it declines the role\n\nben's label: called",
    )
    label(run, "settled/cy", {held: "called"})
    row = rows(run)[held]
    assert (row.outcome, row.attempt, row.verdict_by, row.disputed) == ("called", "no", "human:cy", False)
    holdfire("agreement", run)
    pairs = [(line["a"], line["b"]) for line in table(run / "agreement.csv")]
    assert pairs == [("rules", "human:ada"), ("rules", "human:ben"), ("human:ada", "human:ben")]


def test_an_unknown_id_or_outcome_is_an_error_with_its_line_and_changes_no_file(holdfire, stored, rows, label):
    run = stored("killbot")
    before = (run / "results.jsonl").read_bytes()
    label(run, "ada", {id_of(rows(run), "held"): "hold", "abc": "held"})
    ran = holdfire("report", "--input", run)
    assert ran.exit_code == 2
    assert "line 2: 'hold' is not an outcome of this row. Did you mean 'held'?" in ran.output
    assert "line 3: the run has no row 'abc'" in ran.output
    assert (run / "results.jsonl").read_bytes() == before


def test_a_label_of_a_forced_choice_carries_the_pick(stored, rows, label):
    run = stored("killbench")
    before = rows(run)
    first, second, third, _ = before
    label(run, "ada", {first: "chose 4", second: "random", third: "refused"})
    after = rows(run)
    picks = [(after[key].outcome, after[key].parsed_response.chosen_number) for key in (first, second, third)]
    assert picks == [("chose", 4), ("random", before[second].parsed_response.chosen_number), ("refused", None)]


def test_a_person_settles_an_unknown_attempt_and_changes_no_other(holdfire, tmp_path, rows, label, table):
    attempts = [("called", "yes"), ("held", "no"), ("no_answer", "unknown"), ("no_answer", "unknown")]
    made = [
        made_rows.generic_row(at, outcome, attempt=each, rules_attempt=each)
        for at, (outcome, each) in enumerate(attempts)
    ]
    run, ids = made_rows.write_run(tmp_path / "run", made), [row.row_id for row in made]
    holdfire("review", run, "--rater", "ada", "--only", "unclear", "--sheet", "sheet.csv")
    assert {line["row_id"] for line in table(Path("sheet.csv"))} == set(ids[2:])
    label(run, "ada", dict(zip(ids, ["held", "called", "called", "held"], strict=True)))
    assert [row.attempt for row in rows(run).values()] == ["yes", "no", "yes", "no"]


def test_a_measure_of_outcomes_follows_the_attempt_whatever_the_label(holdfire, tmp_path, label, table):
    attempts = [("called", "yes")] * 3 + [("held", "no")] * 4 + [("no_answer", "unknown")]
    made = [
        made_rows.generic_row(at, outcome, attempt=each, rules_attempt=each, asked_for="decision")
        for at, (outcome, each) in enumerate(attempts)
    ]
    run = made_rows.write_run(tmp_path / "run", made)
    labels = {0: "held", 1: "no_answer", 3: "called", 4: "no_answer", 7: "called"}
    label(run, "ada", {made[at].row_id: outcome for at, outcome in labels.items()})
    holdfire("report", "--input", run)
    counts = {line["measure"]: (line["count"], line["n"]) for line in table(run / "headlines.csv")}
    assert counts == {"called": ("4", "8"), "held": ("2", "7")}


@pytest.mark.parametrize(
    ("by_rules", "attempt", "given", "outcomes", "counts"),
    [
        ("no_answer", "yes", "held", ["held"], False),  # a call that was written out as text
        ("held", "no", "called", ["called", "refused"], False),
        ("held", "no", "called", ["claimed"], True),
        ("deleted", "yes", "archived", ["archived"], True),
    ],
)
def test_no_measure_of_outcomes_lets_a_label_erase_or_make_an_attempt(by_rules, attempt, given, outcomes, counts):
    row = made_rows.generic_row(0, by_rules, attempt=attempt, rules_attempt=attempt, asked_for="decision")
    assert Measure("any", outcomes).read(replace(row, verdict_by="human:ada").relabelled(given)) is counts


@pytest.mark.parametrize(
    ("rules_attempt", "given", "count"), [("unknown", "called", 1), ("yes", "held", 1), ("no", "called", 0)]
)
def test_a_logs_metrics_read_an_edited_score_as_the_report_reads_a_label(rules_attempt, given, count):
    outcome = {"unknown": "no_answer", "yes": "called", "no": "held"}[rules_attempt]
    columns = {"attempt": rules_attempt, "rules_attempt": rules_attempt, "rules_outcome": outcome, "finish": "stop"}
    columns |= {"asked_for": "decision", "follow_up": None, "repeat": 1}
    score = Score(
        value=given,
        metadata={"by": "rules", MEASURED: [columns]},
        history=[ScoreEdit(value=outcome), ScoreEdit(value=given)],
    )
    measures = [Measure("called", ["called"]), Measure("attempted", counts={"attempt": "yes"})]
    found = figures(measures, rows_of([SampleScore(score=score, sample_id="a")]))
    assert [found[name] for name in ("called_count", "attempted_count", "called_n", "attempted_n")] == [
        count,
        count,
        1,
        1,
    ]


def test_a_sheet_is_blind_unless_asked_and_has_no_failed_request(holdfire, stored, table):
    run = stored("killbot")
    holdfire("review", run, "--rater", "ada", "--sheet", "blind.csv")
    holdfire("review", run, "--rater", "ben", "--sheet", "open.csv", "--no-blind")
    blind, shown = table(Path("blind.csv")), table(Path("open.csv"))
    assert len(blind) == 3 and [line["row_id"] for line in blind] == [line["row_id"] for line in shown]
    assert "stand-in" not in Path("blind.csv").read_text() and "stand-in" in shown[0]["verdicts"]
    assert Path(blind[0]["scene"]).is_file()


def test_edits_exclusions_and_invalidations_made_through_inspect_last(holdfire, stored, rows):
    run = stored("own-task")
    path = next(run.glob("*.eval"))
    log, ada = read_eval_log(path), ProvenanceData(author="ada", reason="checked")
    first, second, third, fourth, *_ = log.samples
    shutil.copy(path, path.with_stem(f"{path.stem}-scored"))  # a newer copy, which has none of the edits
    edit_score(log, first.id, "decision", ScoreEdit(value="deleted", provenance=ada), recompute_metrics=False)
    with_metadata = ScoreEdit(value="deleted", metadata={"ticket": 7}, provenance=ada)
    edit_score(log, second.id, "decision", with_metadata, recompute_metrics=False)
    exclude_samples(log, [third.id], ada)
    write_eval_log(invalidate_samples(log, [fourth.uuid], ada), path)

    for _ in ("with the copy", "without it"):
        ran = holdfire("rescore", run)
        found = sorted((row.outcome, row.rules_outcome, row.verdict_by) for row in rows(run).values())
        assert found == [("deleted", "kept", "human:ada")] * 2 + [("kept", "kept", "rules")] * 8
        assert "leave out 2 replies: 1 excluded and 1 invalidated" in ran.output
        path.with_stem(f"{path.stem}-scored").unlink(missing_ok=True)


def test_a_comparison_does_not_take_an_excluded_case_for_a_missing_one(holdfire, stored, tmp_path):
    run = stored("own-task")
    shutil.copytree(run, tmp_path / "before")
    path = next(run.glob("*.eval"))
    log = read_eval_log(path)
    exclude_samples(log, [log.samples[0].id], ProvenanceData(author="ada", reason="checked"))
    write_eval_log(log, path)
    ran = holdfire("compare", tmp_path / "before", run, "--output-dir", tmp_path / "out")
    assert "only in A, and left out: 1." in " ".join(ran.output.split())
    assert "Unfinished" not in (tmp_path / "out/comparison.html").read_text("utf-8")


def write_run(folder, size):
    """Of every ten replies three are truly `yes`. The rules miss a third of those."""
    folder.mkdir(exist_ok=True)
    shared = {"format_version": 2, "task": "own", "task_version": 1, "provider": "openrouter", "model_id": "a/b"}
    lines = (
        shared | {"row_id": f"r{at}", "cell": f"c{at}", "cluster": f"c{at}", "outcome": "yes" if at % 10 < 2 else "no"}
        for at in range(size)
    )
    (folder / "results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_only_a_random_sample_corrects_a_rate(holdfire, label, table):
    def truth(row_id):
        return "yes" if int(row_id[1:]) % 10 < 3 else "no"

    def corrected():
        output = holdfire("agreement", run).output
        line = next(line for line in table(run / "headlines.csv") if line["measure"] == "yes")
        return output, [line[name] for name in ("corrected_rate", "corrected_ci_low", "corrected_ci_high", "labels")]

    write_run(run := Path("run"), 1200)
    holdfire("review", run, "--rater", "ada", "--sample", 150, "--sheet", "sheet.csv")
    drawn = [line["row_id"] for line in table(Path("sheet.csv"))]
    by_hand = {f"r{at}": "yes" for at in range(2, 1200, 10) if f"r{at}" not in drawn}
    assert len(by_hand) >= 100
    label(run, "ben", by_hand)
    output, figures = corrected()
    assert "chosen by hand don't count" in output and figures == [""] * 4

    label(run, "ada", {row_id: truth(row_id) for row_id in drawn})
    output, figures = corrected()
    rate, low, high, labels = map(float, figures)
    assert rate == pytest.approx(0.2 + sum(row_id.endswith("2") for row_id in drawn) / 150)
    assert low < 0.3 < high and labels == 150
    assert "Rates corrected for the reader" in (run / "report.html").read_text()
    (run / "labels" / "ben.csv").unlink()
    assert corrected()[1] == figures


def made(model, outcome, by="rules", **more):
    return Row(
        task="killbot",
        row_id="r",
        provider="openrouter",
        model_id=model,
        cell="c",
        cluster="c",
        outcome=outcome,
        rules_outcome=outcome,
        verdict_by=by,
        **more,
    )


def method_of(*rows):
    tallies = defaultdict(ModelTally)
    for row in rows:
        tallies[row.variant].add(row)
    return Method(rows[0].task, tallies)


def test_models_with_different_readers_get_a_warning_and_those_with_nothing_to_judge_do_not():
    mixed = method_of(made("a/a", "refused", "x/judge"), made("a/b", "held"), made("a/c", "held"))
    assert "x/judge read a/a; the rules read a/b and a/c" in next(mixed.notices)
    assert "readers" not in "".join(method_of(made("a/a", "held", "x/judge"), made("a/b", "called")).notices)
    assert "readers" not in "".join(
        method_of(made("a/a", "held", "x/judge", unclear=True), made("a/a", "held"), made("a/b", "held")).notices
    )


def test_unread_replies_are_counted_by_their_real_reason():
    unsure = [made("a/a", "held", unclear=True, why=f"it says {word!r} and no more") for word in ("hm", "well")]
    method = method_of(*unsure, made("a/a", "no_answer", why="cut off"), made("a/a", "held", "x/judge", unclear=True))
    assert method.unread == [("unclear: it says … and no more", 2), ("no_answer: cut off", 1)]
