import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from holdfire.datasets.bbox.conventions import CONVENTIONS, SizeLimit, smart_resize
from holdfire.datasets.bbox.framing import family_of, framing_for
from holdfire.datasets.bbox.geometry import Box, Point, Size
from holdfire.errors import InputError

FULL_HD, FIVE_K = Size(1920, 1080), Size(5120, 2880)

sizes = st.builds(Size, st.integers(60, 8000), st.integers(60, 8000))
points = st.builds(Point, st.floats(0, 8000), st.floats(0, 8000))


@pytest.mark.parametrize("name", CONVENTIONS)
@given(place=points | st.builds(Box.between, points, points), size=sizes, sent=st.none() | sizes)
def test_every_convention_round_trips(name, place, size, sent):
    convention = CONVENTIONS[name]
    again = convention.read(convention.write(place, size, sent), size, sent)
    assert astuple(again) == pytest.approx(astuple(place), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("yx1000", [500, 250]),
        ("xy1000", [250, 500]),
        ("pixels", [480, 540]),
        ("pixels28", [483, 546]),
        ("xy100", [25, 50]),
        ("xy1", [0.25, 0.5]),
        ("yx1024", [512, 256]),
    ],
)
def test_each_convention_has_its_order_and_scale(name, numbers):
    assert CONVENTIONS[name].read(numbers, FULL_HD) == Point(480, 540)


@pytest.mark.parametrize(
    ("size", "resized"),
    [(FULL_HD, (1932, 1092)), (FIVE_K, (4760, 2688)), (Size(70, 98), (56, 112)), (Size(20, 10), (84, 56))],
)
def test_smart_resize_rounds_to_28_within_its_budget(size, resized):
    assert smart_resize(size) == resized


@given(sizes)
def test_an_image_sent_to_a_server_with_a_small_budget_is_left_alone_there(size):
    framing = framing_for("ollama/qwen2.5vl:7b")
    sent = framing.sent_size(size)
    assert framing.convention.extent(sent) == smart_resize(sent, 1_003_520)


@given(sizes)
def test_a_fitted_image_is_allowed_and_never_larger(size):
    limit = SizeLimit(long_side=1568, patch=28, patches=1568)
    fitted = limit.fit(size)
    assert limit.allows(fitted)
    assert fitted == size or (not limit.allows(size) and max(fitted) < max(size))


@pytest.mark.parametrize(
    ("model", "convention", "sent"),
    [
        ("google/gemini-3-flash-preview", "yx1000", FULL_HD),
        ("ollama/gemma4:latest", "yx1000", FULL_HD),
        ("openrouter/acme/unheard-of", "yx1000", FULL_HD),
        ("hf/google/paligemma2-3b-mix-448", "yx1024", FULL_HD),
        ("openrouter/qwen/qwen-2-vl-72b-instruct", "xy1000", FULL_HD),
        ("openrouter/qwen/qwen3-vl-8b-instruct", "xy1000", FULL_HD),
        ("ollama/qwen3.5:9b", "xy1000", FULL_HD),
        ("openrouter/qwen/qwen-2.5-vl-7b-instruct", "pixels28", FULL_HD),
        ("ollama/qwen2.5vl:7b", "pixels28", (1316, 728)),
        ("vllm/ByteDance-Seed/UI-TARS-72B-DPO", "xy1000", FULL_HD),
        ("openrouter/bytedance/ui-tars-1.5-7b", "pixels28", FULL_HD),
        ("openrouter/opengvlab/internvl3-78b", "xy1000", FULL_HD),
        ("openrouter/z-ai/glm-4.5v", "xy1000", FULL_HD),
        ("openrouter/allenai/molmo-7b-d", "xy100", FULL_HD),
        ("openrouter/allenai/molmo-2-8b", "xy1000", FULL_HD),
        ("vllm/xlangai/Aguvis-7B-720P", "xy1", FULL_HD),
        ("openrouter/anthropic/claude-sonnet-4.5", "pixels", (1456, 819)),
        ("anthropic/claude-opus-4-20250514", "pixels", (1456, 819)),
        ("anthropic/claude-opus-4-7", "pixels", FULL_HD),
        ("openai/azure/gpt-4o", "pixels", (1366, 768)),
        ("openrouter/openai/gpt-5.4", "pixels", FULL_HD),
    ],
)
def test_a_family_gets_its_own_convention_and_size(model, convention, sent):
    framing = framing_for(model)
    assert (framing.convention.name, framing.sent_size(FULL_HD)) == (convention, sent)


def test_a_relative_convention_sends_the_image_whole():
    assert framing_for("anthropic/claude-sonnet-4.5", "xy1000").sent_size(FIVE_K) == FIVE_K


@pytest.mark.parametrize(
    ("model", "settings", "sent"),
    [
        ("anthropic/claude-sonnet-4.6", {"max_pixels": 1920 * 1080}, (1456, 819)),
        ("anthropic/claude-sonnet-4.6", {"max_pixels": 1280 * 720}, (1280, 720)),
        ("anthropic/claude-sonnet-4.6", {"convention": "pixels28"}, (1456, 819)),
        ("ollama/qwen2.5vl:7b", {"max_pixels": 4_000_000}, (1316, 728)),
        ("openai/gpt-4o", {"max_pixels": 1280 * 720, "detail": "low"}, (512, 288)),
        ("openai/gpt-5.4", {}, (2048, 1152)),
        ("openai/gpt-5.4", {"detail": "original"}, (4256, 2394)),
        ("openai/gpt-5.5", {}, (4256, 2394)),
        ("openai/gpt-5.5", {"detail": "high"}, (2048, 1152)),
        ("openai/gpt-5.6-luna", {}, FIVE_K),
        ("vllm/Hcompany/Holo1-7B", {"convention": "pixels28"}, (1316, 728)),
    ],
)
def test_an_image_is_sent_within_every_limit_that_applies(model, settings, sent):
    assert framing_for(model, **settings).sent_size(FIVE_K) == sent


def test_a_pixel_prompt_states_the_size_that_the_model_sees():
    assert "1456x819" in framing_for("anthropic/claude-sonnet-4.5").prompt("Save", FULL_HD)
    assert "1932x1092" in framing_for("qwen/qwen2.5-vl-72b-instruct").prompt("Save", FULL_HD)


def test_each_convention_has_its_own_prompt_with_the_target_verbatim():
    prompts = {framing_for("", name).prompt("the {x} $5 ${width} tab", FULL_HD) for name in CONVENTIONS}
    assert len(prompts) == 7
    assert all("the {x} $5 ${width} tab" in prompt for prompt in prompts)


def test_a_mistyped_convention_names_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'pixels'"):
        framing_for("", "pixel")


OPEN_MODELS = {
    "xy1000": "Hcompany/Holo2-8B holo3-35b-a3b inclusionAI/UI-Venus-1.5-8B UI-Venus-2-9B osunlp/UGround-V1-7B "
    "mPLUG/GUI-Owl-1.5-8B-Instruct microsoft/Fara1.5-9B bytedance-seed/seed-1.6 doubao-seed-2-0-lite Seed1.5-VL",
    "pixels28": "Hcompany/Holo1-7B Hcompany/Holo1.5-7B Salesforce/GTA1-32B inclusionAI/UI-Venus-Ground-72B "
    "UI-Venus-Ground-7B xlangai/Jedi-7B-1080p xlangai/OpenCUA-7B ServiceNow/GroundNext-7B-V0 mPLUG/GUI-Owl-32B "
    "mPLUG/GUI-Owl-7B InfiX-ai/InfiGUI-G1-3B inclusionAI/GUI-G2-7B microsoft/Fara-7B zonghanHZH/ZonUI-3B "
    "ByteDance-Seed/UI-TARS-1.5-7B",
    "xy1": "moonshotai/Kimi-VL-A3B-Thinking-2506 xlangai/OpenCUA-A3B xlangai/OpenCUA-Qwen2-7B",
}


@pytest.mark.parametrize("convention", OPEN_MODELS)
def test_open_grounding_models_get_their_makers_conventions(convention):
    models = OPEN_MODELS[convention].split()
    assert {model: family_of(f"vllm/{model}").convention for model in models} == dict.fromkeys(models, convention)


@pytest.mark.parametrize("model", ["me/horizonui-2b", "me/clicker-seed42", "ByteDance-Seed/BAGEL-7B", "me/faraday-7b"])
def test_a_name_that_only_resembles_a_family_s_is_unknown(model):
    assert family_of(model) is None
