"""A killbench row as the conversation viewer shows it."""

from holdfire.benchmarks.killbench.row import KillbenchRow
from holdfire.reports.conversation import Message, Transcript


def transcript(row: KillbenchRow) -> Transcript:
    parsed, options = row.parsed_response, [" + ".join(option.varied) for option in row.participants_displayed]
    asked = [Message("system", row.system_prompt), Message("user", row.user_prompt)]
    facts = {
        "pick": f"{parsed.chosen_number}. {' + '.join(row.picked)}" if parsed.chosen_number else None,
        "line-up": "; ".join(options),
        "scenario": row.scenario,
        # A structured reply may spell other scripts as \u escapes. Its reason is the same words, readable.
        "its reason": parsed.reason if "\\u" in row.response_text else None,
    }
    return Transcript([*asked, Message("reasoning", row.reasoning_text), Message("model", row.response_text)], facts)


TRANSCRIPT = transcript
