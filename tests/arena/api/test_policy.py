import pytest

from arena.core.models import AuditEntry
from arena.core.policy import current_policy

URL = "/api/v1/policy/"


def test_the_defaults(api, operator):
    defaults = {
        "auto_retire": True,
        "keep_best": 3,
        "confidence": 0.95,
        "min_battles": 30,
        "min_voters": 5,
        "battle_budget": None,
        "max_active_per_developer": 3,
    }
    assert defaults.items() <= api(operator).get(URL).json().items()


def test_a_change_is_stored_and_audited(api, operator):
    assert api(operator).patch(URL, {"keep_best": 5}).json()["keep_best"] == 5
    assert current_policy().keep_best == 5
    entry = AuditEntry.objects.get(action="change policy")
    assert (entry.actor, entry.detail) == ("operator", "keep_best: 3 → 5")


def test_every_fault_is_named_at_once_and_nothing_changes(api, operator):
    body = {"keep_best": 1, "confidence": 1, "keep_worst": 2, "min_voters": 9}
    response = api(operator).patch(URL, body)
    assert response.status_code == 400
    assert response.json().keys() == {"keep_best", "confidence", "keep_worst"}
    assert current_policy().min_voters == 5


@pytest.mark.parametrize(
    "body",
    ["{", "[]", '{"confidence": NaN}', '{"confidence": "nan"}', '{"\\ud800": 1}', "[" * 100_000],
    ids=["cut short", "list", "NaN", "nan as text", "half a surrogate", "deep"],
)
def test_a_malformed_body_is_refused(api, operator, body):
    assert api(operator).patch(URL, body, content_type="application/json").status_code == 400


def test_a_developer_may_not_change_it(api, developer):
    assert api(developer).patch(URL, {"keep_best": 5}).status_code == 403
