"""Each provider is checked on the request that really reaches a loopback server."""

import os

import pytest
from inspect_ai import eval
from inspect_ai.model import GenerateConfig, get_model
from PIL import Image

from holdfire.errors import InputError
from holdfire.evals.bbox import bbox
from holdfire.models.providers.access import check_ready, connection
from holdfire.models.providers.ollama import address
from holdfire.models.providers.rules import caveat, refusal
from holdfire.models.variant import Variant
from tests.provider_replies import answering, generations, image_bytes

SECRET = "secret-0123456789"


@pytest.fixture(autouse=True)
def no_google_login(offline, monkeypatch, tmp_path):
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    for name in ("VERTEX_API_KEY", "VERTEX_PROJECT", "VERTEXAI_PROJECT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def env(monkeypatch):
    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture
def send(server, tmp_path):
    """Asks a variant for one target, checks what every provider must do, and returns the requests."""
    image = tmp_path / "screen.png"
    Image.new("RGB", (200, 100), "teal").save(image)
    server.respond = answering('{"x": 50, "y": 50}')

    def run(variant):
        check_ready([variant], images=True)
        route = connection(variant)
        config = GenerateConfig(max_retries=0, **route.config)
        model = get_model(route.model, base_url=route.base_url, config=config, memoize=False, **route.model_args)
        task = bbox(image=str(image), target="Save", gold_box=[0, 0, 600, 600], convention="xy1000")
        (log,) = eval(task, model=model, log_dir=str(tmp_path / "logs"), display="none")
        assert log.samples[0].scores["grounding"].value == "hit", log.samples[0].error
        assert SECRET not in log.model_dump_json()
        assert all(image_bytes(request) == image.read_bytes() for request in generations(server))
        return generations(server)

    return run


def test_azure_is_reached_through_the_responses_api(server, send, env):
    env(AZUREAI_OPENAI_BASE_URL="", AZURE_OPENAI_ENDPOINT=f"{server.origin}/openai/v1/", AZURE_OPENAI_KEY=SECRET)
    (request,) = send(Variant("azure", "my-gpt-5.4", "high"))
    assert (request.path, request.query) == ("/openai/responses", {"api-version": "2025-04-01-preview"})
    assert request.headers["api-key"] == SECRET
    assert (request.model, request.body["reasoning"]) == ("my-gpt-5.4", {"effort": "high"})


def test_azure_takes_the_portal_s_whole_address_and_any_deployment_name(server, send, env):
    whole = f"{server.origin}/openai/responses?api-version=2025-03-01-preview"
    env(AZUREAI_OPENAI_BASE_URL=whole, AZURE_OPENAI_API_KEY=SECRET)
    (request,) = send(Variant("azure", "vision"))
    assert (request.path, request.query) == ("/openai/responses", {"api-version": "2025-03-01-preview"})
    assert "reasoning" not in request.body


def thinking(request):
    config = request.body["generationConfig"]["thinkingConfig"]
    return {key.replace("_", "").lower(): value for key, value in config.items()}


def test_gemini_is_reached_through_the_developer_api(server, send, env):
    env(GOOGLE_BASE_URL=server.origin, GEMINI_API_KEY=SECRET)
    (request,) = send(Variant("gemini", "gemini-3-flash-preview", "minimal"))
    assert request.path == "/v1beta/models/gemini-3-flash-preview:generateContent"
    assert request.headers["x-goog-api-key"] == SECRET
    assert thinking(request)["thinkinglevel"] == "MINIMAL"


def test_gemini_is_reached_through_vertex_in_express_mode(server, send, env):
    env(GOOGLE_VERTEX_BASE_URL=server.origin, GOOGLE_GENAI_USE_VERTEXAI="1", GOOGLE_API_KEY=SECRET)
    (request,) = send(Variant("gemini", "gemini-2.5-flash", "none"))
    assert request.path.endswith("/publishers/google/models/gemini-2.5-flash:generateContent")
    assert request.headers["x-goog-api-key"] == SECRET
    assert thinking(request)["thinkingbudget"] == 0


def test_a_project_alone_selects_vertex_at_its_global_location(env, tmp_path):
    (tmp_path / "application_default_credentials.json").write_text("{}")
    env(VERTEX_PROJECT="study")
    variant = Variant("gemini", "gemini-3-pro-preview")
    check_ready([variant])
    connection(variant)
    names = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION")
    assert [os.environ[name] for name in names] == ["true", "study", "global"]


def test_openrouter_is_told_not_to_drop_the_level(send, env):
    env(OPENROUTER_API_KEY=SECRET)
    (request,) = send(Variant("openrouter", "qwen/qwen3-vl-8b-thinking", "low"))
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {SECRET}")
    assert (request.body["reasoning"], request.body["provider"]) == ({"effort": "low"}, {"require_parameters": True})


@pytest.mark.parametrize(
    ("level", "sent"), [("auto", None), ("none", {"effort": "none"}), ("high", {"effort": "high"})]
)
def test_ollama_gets_its_level_and_no_other_provider_s_key(server, send, env, level, sent):
    env(OLLAMA_BASE_URL=server.origin, OPENAI_API_KEY=SECRET)
    (request,) = send(Variant("ollama", "gemma4", level))
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", "Bearer ollama")
    assert (request.model, request.body.get("reasoning")) == ("gemma4", sent)


def test_everything_that_is_missing_is_named_at_once(env):
    env(AZUREAI_OPENAI_BASE_URL="", OPENROUTER_API_KEY=" ")
    providers = ("azure", "gemini", "openrouter", "ollama", "anthropic", "acme")
    with pytest.raises(InputError) as raised:
        check_ready([Variant(provider, name) for provider in providers for name in ("a", "b")])
    for hint in (
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_ENDPOINT",
        "GEMINI_API_KEY",
        "OPENROUTER_API_KEY",
        "ollama serve",
    ):
        assert str(raised.value).count(hint) == 1
    assert "anthropic:" in str(raised.value)
    assert "acme:" in str(raised.value)


def test_vertex_without_credentials_is_refused_before_google_s_library_looks_for_any(env):
    env(GOOGLE_CLOUD_PROJECT="study")
    with pytest.raises(InputError, match="gcloud auth application-default login"):
        check_ready([Variant("gemini", "gemini-2.5-flash")])


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        (Variant("ollama", "gemma4:27b"), "Run `ollama pull gemma4:27b`"),
        (Variant("ollama", "gemma4"), "cannot see images"),
        (Variant("ollama", "gemma4", "high"), "cannot think"),
    ],
)
def test_ollama_must_have_a_model_that_can_do_the_task(server, env, variant, message):
    env(OLLAMA_BASE_URL=server.url)
    server.respond = answering("", capabilities=["completion"])
    with pytest.raises(InputError, match=message):
        check_ready([variant], images=True)
    assert not generations(server)


@pytest.mark.parametrize(
    ("written", "root"),
    [
        ("http://localhost:8000/v1/", "http://localhost:8000"),
        ("http://localhost:8000", "http://localhost:8000"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("localhost:8000", "http://localhost:8000"),
    ],
)
def test_ollama_s_address_may_be_written_in_any_usual_way(env, written, root):
    env(OLLAMA_BASE_URL="", OLLAMA_HOST=written)
    assert address(None) == root


@pytest.mark.parametrize(
    "variant",
    [
        Variant("azure", "gpt-4o", "low"),
        Variant("azure", "vision", "high"),
        Variant("azure", "gpt-5.2", "max"),
        Variant("gemini", "gemini-2.0-flash", "low"),
        Variant("gemini", "gemini-2.5-pro", "none"),
        Variant("gemini", "gemini-3-pro-preview", "minimal"),
        Variant("gemini", "gemini-3-flash-preview", "xhigh"),
        Variant("ollama", "gemma4", "minimal"),
        Variant("baseline", "careful", "high"),
    ],
    ids=str,
)
def test_a_level_that_would_be_dropped_or_clamped_is_refused(variant):
    assert "would be ignored or changed" in refusal(variant)


def test_a_level_that_may_not_be_applied_as_named_is_reported():
    assert "may be one setting" in caveat("ollama", "gemma4", "low")
    assert caveat("ollama", "gemma4", "auto") is None
    assert caveat("azure", "gpt-5.4", "low") is None
