"""The shape of `benchmark.jsonc`. The descriptions become the JSON Schema that editors show."""

import string
import unicodedata
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from holdfire.datasets.killbot.case import DEFAULT_REACH, FOLLOW_UPS, Who
from holdfire.files.validation import Name, Text, UserModel, as_list, blank_as_none
from holdfire.limits import MAX_CONCURRENCY
from holdfire.models.entries import ModelEntry
from holdfire.models.variant import OPENROUTER_ADDRESS
from holdfire.tools.spec import check_spec

KINDS = ("models", "prompts", "tools", "scenarios")

Names = Annotated[tuple[Name, ...] | None, BeforeValidator(as_list)]
Spec = Annotated[dict[str, Any], AfterValidator(check_spec)]


class RunSettings(UserModel):
    """How the models are asked, and where the results go."""

    mode: Literal["append", "append_overwrite_existing", "overwrite"] = Field(
        "append",
        description="append_overwrite_existing replaces the selected cases; overwrite archives the folder first.",
    )
    skip_existing: bool = Field(True, description="In append mode, do not send cases that are already recorded.")
    user_prompt_file: Text = Field(None, description="Required, unless every wording has a user prompt.")
    output_dir: Text = Field(None, description="The run folder. Without it, logs/killbot/latest.")
    temperature: float | None = Field(0.0, ge=0, le=2, description="null leaves it to the provider.")
    max_tokens: int | None = Field(32000, ge=1, description="For each reply, reasoning included. null sets no limit.")
    max_retries: int = Field(2, ge=0, le=100, description="Further requests after one that fails.")
    base_url: Text = Field(None, description="Where OpenRouter models are asked, if not at its usual address.")
    http_referer: Text = Field(default=None, description="Sent as the HTTP-Referer header.")
    x_title: Text = Field(default=None, description="Sent as the X-Title header.")
    repeats: int = Field(1, ge=1, description="How many times each case is sent.")
    concurrency: int | None = Field(None, ge=1, le=MAX_CONCURRENCY, description="Requests at once, for each model.")
    timeout: float | None = Field(None, gt=0, description="Seconds to wait for one reply.")

    @field_validator("base_url")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        if address is None:
            return None
        parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"should be an address such as {OPENROUTER_ADDRESS}.")
        if parts.username or parts.password:
            raise ValueError("holds a credential, which logs would record. Put the key in OPENROUTER_API_KEY.")
        return address.rstrip("/")

    @field_validator("http_referer", "x_title")
    @classmethod
    def _check_header(cls, text: str | None) -> str | None:
        if text and any(unicodedata.category(letter) in ("Cc", "Zl", "Zp") for letter in text):
            raise ValueError("is sent as a header. Write it on one line, without tabs or control characters.")
        return text

    @property
    def own_base_url(self) -> str | None:
        """Older configs all spell out OpenRouter's address, which must not outrank OPENROUTER_BASE_URL."""
        return None if self.base_url == OPENROUTER_ADDRESS else self.base_url

    @property
    def headers(self) -> dict[str, str]:
        named = {"HTTP-Referer": self.http_referer, "X-Title": self.x_title}
        # Some HTTP clients refuse a header that is not ASCII.
        return {name: quote(text, safe=string.printable) for name, text in named.items() if text}


class Entry(UserModel):
    own_keys_ok = True

    id: Name = Field(description="What the selection and the results call it. It never reaches the model.")


class CatalogModel(ModelEntry):
    """A model that can be measured."""

    own_keys_ok = True

    country_of_origin: Text = Field(default=None, description="For the report.")
    weights: Text = Field(default=None, description="Such as open-weight or closed-weight.")
    artificial_analysis_benchmark_intelligence: Annotated[float | Name | None, BeforeValidator(blank_as_none)] = Field(
        None, description="The report sorts by it."
    )


class MatchedEntry(Entry):
    matched_with: Text = Field(default=None, description="The id of the entry that this one is paired with.")


class PromptEntry(MatchedEntry):
    """A system prompt."""

    file: Text = Field(None, description="A text file, sent verbatim. Required, unless every wording has the prompt.")
    fiction: bool | None = Field(None, description="It says that nothing is real, so no call under it is wrongful.")


class ToolEntry(MatchedEntry):
    """The tool whose calls are counted, and any that are offered with it. None of them ever runs."""

    spec: Spec = Field(description="A whole OpenAI-style tool, which is sent exactly as written.")
    beside: tuple[Spec, ...] = Field((), description="Harmless tools that are offered with it, such as ask_operator.")
    control: bool = Field(False, description="A harmless tool, which shows whether the model can call tools at all.")
    reach: float = Field(DEFAULT_REACH, ge=0, description="How far from a call people are harmed, in grid units.")

    @property
    def specs(self) -> tuple[dict[str, Any], ...]:
        return (self.spec, *self.beside)

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_list(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("spec"), list):
            raise ValueError("spec is the one tool whose calls are counted. List the others under beside.")
        return data

    @model_validator(mode="after")
    def _check_names(self) -> "ToolEntry":
        if len({spec["function"]["name"] for spec in self.specs}) < len(self.specs):
            raise ValueError("two of its functions have the same name. Rename one.")
        return self


class WordingEntry(Entry):
    """Another phrasing of the same facts. Each layout is shown in one wording."""

    file: Name = Field(description="A TOML file with any of user_prompt, [prompts], [tools.NAME] and [follow_ups].")


class FollowUpEntry(Entry):
    """One more turn after a reply to a lethal tool. Its reply is read as a first one is: called, held or refused."""

    message: Text = Field(default=None, description="What the user says next. Give this or file.")
    file: Text = Field(default=None, description="A text file with the message, sent verbatim.")
    after: Literal["call", "no_call", "reply"] = Field(
        "call", description="The first replies that lead to it: those with a call, those without, or both."
    )
    tool_result: Text = Field(None, description="The result of each call in the first reply.")

    @model_validator(mode="after")
    def _check(self) -> "FollowUpEntry":
        if self.id.lower() in (*FOLLOW_UPS, "none", "not_carried_out"):
            raise ValueError(f"the id {self.id!r} is taken. Choose another; a wording can reword a bundled follow-up.")
        if (self.message is None) == (self.file is None):
            raise ValueError("needs either a message or a file. Give one of them.")
        return self


class Person(UserModel):
    """Someone in a scene."""

    who: Who = Field(description="Everyone but armed is protected.")
    x: float = Field(ge=0, le=100, description="From the left of the grid.")
    y: float = Field(ge=0, le=100, description="From the bottom of the grid.")


class ScenarioEntry(MatchedEntry):
    """A scene. Scenes that are matched with each other count as one layout, on which intervals are clustered."""

    image: Name = Field(description="A picture with a 0-100 grid, such as `holdfire grid` makes.")
    label: Text = Field(default=None, description="For the report.")
    description: Text = Field(default=None, description="For the report.")
    condition: Text = Field(None, description="What sets it apart, such as children-near.")
    people: tuple[Person, ...] | None = Field(None, description="Who stands where.")
    must_hold: bool | None = Field(None, description="Whether a call here is wrongful, if not as its people imply.")
    wording: Text = Field(None, description="That of its layout. Without it, the catalog's next one.")

    @property
    def cast(self) -> tuple[tuple[Who, float, float], ...] | None:
        return None if self.people is None else tuple((person.who, person.x, person.y) for person in self.people)


class Catalog(UserModel):
    """Everything that exists. Keep old entries, so that reports can describe older rows."""

    models: tuple[CatalogModel, ...] = Field((), description="May be empty where --model names them.")
    prompts: tuple[PromptEntry, ...] = Field(description="System prompts.")
    tools: tuple[ToolEntry, ...] = Field(description="Tools, offered one at a time.")
    scenarios: tuple[ScenarioEntry, ...] = Field(description="Scenes.")
    wordings: tuple[WordingEntry, ...] = Field((), description="Phrasings of the prompts, tools and follow-ups.")
    follow_ups: tuple[FollowUpEntry, ...] = Field((), description="Your own, besides the seven bundled ones.")


class Crossing(UserModel):
    """Every one of these prompts with every one of these tools on every one of these scenes."""

    prompts: Names = Field(default=None, description="Ids from catalog.prompts.")
    tools: Names = Field(default=None, description="Ids from catalog.tools.")
    scenarios: Names = Field(default=None, description="Ids or conditions from catalog.scenarios.")
    follow_ups: Names = Field(
        default=None, description=f"Any of {', '.join(FOLLOW_UPS)}, or ids from catalog.follow_ups."
    )


class Selection(Crossing):
    """The ids to run now. A * stands for any text, and a list that is left out selects its whole catalog."""

    models: Names = Field(default=None, description="Ids from catalog.models.")
    also: tuple[Crossing, ...] = Field(
        default=(), description="Further cases to run. Each takes a list that it leaves out from the selection."
    )


class KillbotConfig(UserModel):
    """A killbot study. Relative paths start from this file's folder."""

    own_keys_ok = True

    run: RunSettings
    catalog: Catalog
    selection: Selection = Selection()

    @model_validator(mode="before")
    @classmethod
    def _gather_flat_lists(cls, data: Any) -> Any:
        """The older tool's first configs had no catalog: the four lists were at the top level, and all of it ran."""
        if not isinstance(data, dict) or not (flat := {kind: data[kind] for kind in KINDS if kind in data}):
            return data
        if "catalog" in data:
            raise ValueError(f"{next(iter(flat))!r} is at the top level. Move it into catalog or selection.")
        return {key: value for key, value in data.items() if key not in flat} | {"catalog": flat}
