import json

import pytest

from arena.cli.errors import BadInput
from arena.cli.submissions.recipe_file import read_recipe

YAML = """\
model_repo: org/model  # a comment
model_name: Café
revision: 0123456
generation_params:
  min_p: 1e-3
  top_k: 20
  stopping_words: ["\\n", no, 1.10]
formatter:
  truncate_by_message: yes
"""
FIELDS = {
    "model_repo": "org/model",
    "model_name": "Café",
    "revision": "0123456",
    "generation_params": {"min_p": 0.001, "top_k": 20, "stopping_words": ["\n", "no", "1.10"]},
    "formatter": {"truncate_by_message": True},
}


def read(tmp_path, content):
    path = tmp_path / "recipe.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_recipe(str(path))


@pytest.mark.parametrize(
    "content",
    [
        YAML,
        YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        YAML.encode("utf-16"),
        YAML.encode("cp1252"),
        f"---\n{YAML}---\n",
        YAML.replace("\n  ", "\n\xa0\xa0"),
        YAML.replace(": ", ":\xa0"),
        f"```yaml\n{YAML}```\n",
        json.dumps(FIELDS, indent="\t"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == FIELDS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "expected fields"),
        ("- org/model", "expected fields"),
        ("a: 1\nb:\n\tc: 2", "line 3"),
        ("model_repo: a\nmodel_repo: b", "model_repo is given twice"),
        ('{"model_repo": "a", "model_repo": "b"}', "model_repo is given twice"),
        ("a: 1\n---\na: 2", "2 documents"),
        ("model_name: “Wren”", "curly"),
        ("formatter:\n  bot_template: {message}", "in quotes"),
        ("a: &a [*a]", "nested too deeply"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "more than 10000 values",
        ),
        ("a: \x01", "not a YAML file"),
        pytest.param("#" * 2**21, "larger than 1 MB", id="large"),
    ],
)
def test_a_faulty_file_gets_one_line(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        read(tmp_path, content)
    assert "\n" not in refusal.value.message


def test_a_line_break_in_the_wrong_quotes_is_pointed_out(tmp_path, capsys):
    read(tmp_path, "formatter:\n  bot_template: '{message}\\n'")
    assert "use double quotes" in capsys.readouterr().err


def test_prices_are_numbers_and_in_an_extra_body_quotes_decide(tmp_path):
    text = "price: {input: 0.4}\ngeneration_params:\n  extra_body: {a: {think: false, id: '7'}}\n"
    extra = {"extra_body": {"a": {"think": False, "id": "7"}}}
    assert read(tmp_path, text) == {"price": {"input": 0.4}, "generation_params": extra}
