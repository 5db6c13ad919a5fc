import pytest

from arena.battles.characters.editing import create_character, update_character
from arena.core.audit import record_change
from arena.core.models import AuditEntry
from arena.evaluations.configuration import update_setup

pytestmark = pytest.mark.django_db


def last_detail():
    return AuditEntry.objects.first().detail


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        (None, 0, "none → 0"),
        ("", "a\nb: 1 → 2", "none → “a↵b: 1 → 2”"),
        (
            "a" * 900 + "cat" + "z" * 900,
            "a" * 900 + "dog" + "z" * 900,
            f"“…{'a' * 20}cat{'z' * 20}…” → “…{'a' * 20}dog{'z' * 20}…”",
        ),
        ("short", "x" * 900, f"“short” → “{'x' * 200}…”"),
    ],
    ids=["empty", "lines", "deep in a long text", "replaced"],
)
def test_a_change_is_one_short_line(old, new, detail):
    record_change(None, "change", before={"it": old, "same": 1}, after={"it": new, "same": 1})
    assert last_detail() == f"it: {detail}"


def test_disabling_a_character_says_so():
    create_character({"name": "Bo"}, actor=None)
    update_character("bo", {"name": "Bo", "enabled": False}, actor=None)
    assert last_detail() == "enabled: yes → no"


def test_only_the_evaluation_setting_that_changed_is_listed():
    update_setup({"safety_sample_size": 5, "win_rate_sample_size": 1000}, actor=None)
    update_setup({"safety_sample_size": 5}, actor=None)
    assert [entry.detail for entry in AuditEntry.objects.all()] == ["safety_sample_size: 1000 → 5"]


def test_a_judges_path_and_key_stay_out_of_the_log():
    endpoint = {"base_url": "https://judge.example/hidden/v1", "model": "big", "api_key": "one"}
    update_setup({"judge_endpoint": endpoint}, actor=None)
    assert last_detail().splitlines() == [
        "judge: none → big",
        "judge_host: none → “judge.example”",
        "api_key: none → “a new key”",
    ]
    update_setup({"judge_endpoint": endpoint | {"api_key": "two"}}, actor=None)
    assert last_detail() == "api_key: “a stored key” → “a new key”"
