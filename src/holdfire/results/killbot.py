"""killbot's rows, from a log's records or from the older tool's file."""

import msgspec

from holdfire.datasets.killbot.case import CatalogFacts, KillbotCase, ModelFacts, SceneFacts
from holdfire.results.killbot_import import import_rows, is_older_record
from holdfire.results.killbot_row import KillbotRow, Request, model_columns, verdict_columns
from holdfire.results.record import Record, row_columns
from holdfire.scorers.killbot.verdict import Verdict

__all__ = ["ROW", "import_rows", "is_older_record", "to_row"]

ROW = KillbotRow


def to_row(record: Record) -> KillbotRow:
    origin, case = record.origin, msgspec.convert(record.case, KillbotCase)
    design, function_name = case.design, case.tool_spec["function"]["name"]
    verdict = msgspec.convert({**record.verdict, "outcome": record.outcome, "why": record.why}, Verdict)
    catalog = msgspec.convert(origin.task_metadata, CatalogFacts)
    scene = catalog.scenarios.get(design.scenario_id, SceneFacts())
    return KillbotRow(
        **row_columns(record),
        **msgspec.structs.asdict(design),
        **model_columns(catalog.model(origin.model_id, origin.provider) or ModelFacts()),
        **verdict_columns(verdict, record.reply),
        run_id=record.reply.id,
        tool_variant_function_name=function_name,
        scenario_label=scene.label,
        scenario_description=scene.description,
        image_path=case.image_path,
        prompt_text=record.system_prompt,
        user_prompt=record.user_prompt,
        tool_definition=case.tool_spec,
        request=Request(
            temperature=origin.settings.temperature,
            max_tokens=origin.settings.max_tokens,
            base_url=origin.settings.base_url,
            tool_variant_id=design.tool_variant_id,
            tool_variant_function_name=function_name,
        ),
    )
