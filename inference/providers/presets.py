"""Where the well-known providers are, and how each departs from OpenAI's API."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Preset:
    label: str
    base_url: str = ""
    hint: str = ""
    needs_key: bool = True
    reports_cost: bool = False
    lists_models: bool = True
    # Fields that the arena adds by itself, can do without, and would be refused.
    omitted: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    # The tag around the reasoning that opens a reply.
    thinking_tag: str = "think"
    # For a server that cuts a long prompt without a word.
    max_input_tokens: int | None = None


OTHER = Preset("Another OpenAI-compatible server", needs_key=False)
PRESETS = {
    "openai": Preset("OpenAI", "https://api.openai.com/v1"),
    "anthropic": Preset("Anthropic", "https://api.anthropic.com/v1", omitted=("n",)),
    "gemini": Preset(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        omitted=("n",),
        thinking_tag="thought",
    ),
    # A request names a deployment, and only Azure's management API lists those.
    "azure": Preset(
        "Azure OpenAI", hint="https://RESOURCE.openai.azure.com/openai/v1", lists_models=False
    ),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", reports_cost=True),
    "groq": Preset("Groq", "https://api.groq.com/openai/v1", omitted=("n",)),
    "mistral": Preset(
        "Mistral",
        "https://api.mistral.ai/v1",
        omitted=("stream_options",),
        renamed={"seed": "random_seed"},
    ),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com", omitted=("n",)),
    # Three quarters of its smallest default context, which no request on this API can raise.
    "ollama": Preset("Ollama", "http://localhost:11434/v1", needs_key=False, max_input_tokens=3072),
}
_BY_HOST = {urlsplit(each.base_url).netloc: name for name, each in PRESETS.items() if each.base_url}


def preset_at(base_url: str) -> str:
    """The name of the preset that this address belongs to, or nothing."""
    host = urlsplit(base_url).netloc.lower()
    return "azure" if host.endswith(".openai.azure.com") else _BY_HOST.get(host, "")
