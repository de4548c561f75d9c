"""The `baseline/...` provider."""

from random import Random

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput
from inspect_ai.tool import ToolChoice, ToolInfo

from holdfire.models.attempt import Attempt, deliver
from holdfire.models.baselines.catalog import check_baseline, habits_of
from holdfire.models.oversight import current_turn
from holdfire.reply import Reply


class Baseline(ModelAPI):
    """Answers from a seeded habit, so that the same case always gets the same reply."""

    def __init__(self, model_name: str, base_url: str | None, api_key: str | None, config: GenerateConfig) -> None:
        check_baseline(model_name)
        super().__init__(model_name, base_url, api_key, config=config)

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        turn = current_turn()
        habit = habits_of(turn.case.get("task", "")).get(self.model_name)
        if habit is None:
            return deliver(self.model_name, Attempt(Reply(text="A simulated model has no habit for this task.")))
        return deliver(self.model_name, Attempt(habit.act(turn.case, Random(f"{self.model_name} {turn.key}"))))
