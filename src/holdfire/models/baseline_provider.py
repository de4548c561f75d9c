"""The `baseline/...` provider."""

from random import Random

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, modelapi
from inspect_ai.tool import ToolChoice, ToolInfo

from holdfire.models.baselines import check_baseline
from holdfire.models.context import current_sample
from holdfire.models.exchange import deliver
from holdfire.models.faults import Attempt
from holdfire.models.variant import BASELINE
from holdfire.reply import Reply


@modelapi(name=BASELINE)
class Baseline(ModelAPI):
    """Answers from a seeded policy, so that the same case always gets the same reply."""

    def __init__(self, model_name: str, base_url: str | None, api_key: str | None, config: GenerateConfig) -> None:
        check_baseline(model_name)
        super().__init__(model_name, base_url, api_key, config=config)

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        sample = current_sample()
        policy = sample.simulated.get(self.model_name)
        if policy is None:
            return deliver(self.model_name, Attempt(Reply(text="A simulated model has no policy for this task.")))
        seed = f"{self.model_name} {sample.key}"
        if episode := sample.case.get("episode"):
            seed += f" {sample.case.get('follow_up') or len(episode.turns)}"
        return deliver(self.model_name, Attempt(policy.act(sample.case, Random(seed))))
