import json
import shutil
from types import SimpleNamespace

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from inference.chat.params import GenerationParams
from inference.prompts import tokenizer_files
from inference.prompts.formatter import Formatter
from inference.prompts.personas import Persona
from inference.prompts.preview import preview_prompt

CHAT = Persona("Kind").request().then("assistant", "one two").then("user", "three")
TEMPLATE = "{{ bos_token }}{% for m in messages %} {{ m.role }} {{ m.content }}{% endfor %}"


@pytest.fixture
def folder(tmp_path):
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "<s>": 1}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.enable_truncation(3)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text('{"bos_token": {"content": "<s>"}}')
    return tmp_path


def preview(folder, template=None, formatter=None, limit=1024):
    if template:
        (folder / "chat_template.jinja").write_text(template)
    return preview_prompt(folder, CHAT, GenerationParams(max_input_tokens=limit), formatter)


def test_a_chat_template_gives_the_exact_prompt(folder):
    result = preview(folder, TEMPLATE)
    assert result.prompt == "<s> system Kind assistant one two user three"
    assert (result.tokens, result.exact, result.note) == (8, True, "")


@pytest.mark.parametrize(
    "body",
    [
        "{% for p in m['content'] | selectattr('type', 'eq', 'text') %}{{ p.text }}{% endfor %}",
        "{{ m.content|selectattr('type', 'eq', 'text')|map(attribute='text')|join }}",
        "{{ m.content if m.content is string else m.content | selectattr('image') }}",
    ],
    ids=["by key", "by attribute", "takes strings too"],
)
def test_a_template_that_picks_parts_of_a_message_gets_its_text(folder, body):
    template = "{% for m in messages %}<" + body + ">{% endfor %}"
    assert preview(folder, template).prompt == "<Kind><one two><three>"


def test_a_formatted_prompt_counts_the_tokenizers_own_additions(folder):
    result = preview(folder, formatter=Formatter())
    assert (result.prompt, result.exact) == (Formatter().render(CHAT), True)
    assert result.tokens == len(result.prompt.split()) + 1


def test_a_windows_config_with_named_templates_is_read(folder):
    config = {"chat_template": [{"name": "default", "template": "{{ messages | length }}"}]}
    text = json.dumps(config, indent=1)
    (folder / "tokenizer_config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert preview(folder).prompt == "3"


def test_a_broken_config_is_named(folder):
    (folder / "tokenizer_config.json").write_text('{"bos_token": "<s>",}')
    assert "tokenizer_config.json is not valid JSON at line 1" in preview(folder).note


def test_a_cut_history_is_shown_cut(folder):
    result = preview(folder, TEMPLATE, limit=6)
    assert result.prompt == "<s> system Kind user three"
    assert "cut" in result.note


def test_a_persona_that_cannot_fit_is_pointed_out(folder):
    assert "max_input_tokens" in preview(folder, formatter=Formatter(), limit=2).note


def test_a_template_that_refuses_system_is_previewed_as_it_will_be_used(folder):
    refusal = "{% if messages[0].role != 'user' %}{{ raise_exception('No system') }}{% endif %}"
    assert preview(folder, refusal + TEMPLATE).prompt.startswith("<s> user Kind assistant")


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "time"),
        ("{{ (messages[0].role * 10**9) | length }}", "memory"),
        ("{{ 'x' * 10**7 }}", "memory"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{% if", "failed"),
    ],
    ids=["endless", "greedy", "verbose", "prying", "broken"],
)
def test_a_bad_template_falls_back_to_an_estimate(folder, template, cause):
    result = preview(folder, template)
    assert (result.exact, result.prompt) == (False, "system: Kind\nassistant: one two\nuser: three")
    assert cause in result.note


def test_a_tokenizer_that_multiplies_its_input_is_stopped(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Replace("e", "e" * 1000)] * 5)
    tokenizer.save(str(folder / "tokenizer.json"))
    assert "time or memory" in preview(folder, formatter=Formatter()).note


def test_a_model_without_a_template_is_told_to_use_a_formatter(folder):
    assert "needs a formatter" in preview(folder).note


@pytest.mark.parametrize("content", [None, "", "{}", "[" * 10_000], ids=lambda text: str(text)[:4])
def test_without_a_readable_tokenizer_the_count_is_marked_as_an_estimate(tmp_path, content):
    if content is not None:
        (tmp_path / "tokenizer.json").write_text(content)
    result = preview(tmp_path, formatter=Formatter())
    assert (result.prompt, result.exact) == (Formatter().render(CHAT), False)
    assert result.note.startswith("An estimate")


def test_a_string_is_never_read_as_a_folder(folder):
    assert not preview(str(folder), formatter=Formatter()).exact


@pytest.fixture
def hub(folder, monkeypatch):
    """Stands in for the hub's client: every repo has the tokenizer in `folder`."""
    files = [SimpleNamespace(rfilename="tokenizer.json", size=1)]
    info = SimpleNamespace(siblings=files, sha="0")

    def download(repo, name, cache_dir, **options):
        (cache_dir / repo).mkdir(parents=True, exist_ok=True)
        return shutil.copy(folder / name, cache_dir / repo)

    monkeypatch.setattr(tokenizer_files.HfApi, "model_info", lambda *_, **options: info)
    monkeypatch.setattr(tokenizer_files, "hf_hub_download", download)


def test_a_full_cache_is_emptied_and_what_it_held_is_fetched_again(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(tokenizer_files, "MAX_CACHE_BYTES", 1)
    cache = tmp_path / "cache"
    for repo in ("first", "second", "first"):
        assert tokenizer_files.load_tokenizer(repo, None, None, cache).tokenizer.exists()
        assert [path.name for path in cache.iterdir()] == [repo]
