"""A page that was left open overwrites nothing."""

import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from arena.battles.characters.editing import (
    character_called,
    create_character,
    delete_character,
    update_character,
)
from arena.core.policy import current_policy, update_policy
from arena.evaluations.configuration import update_setup
from arena.evaluations.running.plans import current_setup

POLICY, SETUP = "/operate/policy/", "/evaluations/manage/"


@pytest.fixture
def desk(client, operator):
    client.force_login(operator)
    return client


@pytest.fixture
def bo(db):
    create_character({"name": "Bo", "memory": "One line.\nAnother."}, actor=None)
    return reverse("battles:edit_character", args=["bo"])


def filled_in(page):
    """What a browser would send from the page's edit form."""
    form = page.context["forms"]["setup"] if "forms" in page.context else page.context["form"]
    values = {field.name: field.value() for field in form}
    return {"form": "setup"} | {
        name: "on" if value is True else "\r\n".join(str(value).splitlines())
        for name, value in values.items()
        if value is not None and value is not False
    }


def test_saving_another_field_leaves_auto_retirement_off(desk):
    stale = filled_in(desk.get(POLICY))
    update_policy({"auto_retire": False}, actor=None)
    assert desk.post(POLICY, stale | {"keep_best": 5}).status_code == 302
    assert (current_policy().auto_retire, current_policy().keep_best) == (False, 5)


def test_a_field_changed_in_both_places_is_saved_only_after_a_warning(desk):
    stale = filled_in(desk.get(POLICY))
    update_policy({"keep_best": 4, "auto_retire": False}, actor=None)
    warning = desk.post(POLICY, stale | {"keep_best": 5})
    assert "someone changed this to “4”" in warning.text
    assert current_policy().keep_best == 4
    desk.post(POLICY, filled_in(warning))
    assert (current_policy().auto_retire, current_policy().keep_best) == (False, 5)


def test_a_form_stays_safe_after_a_fault_or_a_preview(desk):
    faulty = desk.post(POLICY, filled_in(desk.get(POLICY)) | {"keep_best": 1, "min_voters": 9})
    previewed = desk.post(POLICY, filled_in(faulty) | {"keep_best": 5, "preview": ""})
    update_policy({"auto_retire": False}, actor=None)
    desk.post(POLICY, filled_in(previewed))
    policy = current_policy()
    assert (policy.auto_retire, policy.keep_best, policy.min_voters) == (False, 5, 9)


def test_a_form_sent_twice_is_no_conflict(desk):
    sent = filled_in(desk.get(POLICY)) | {"keep_best": 5}
    assert [desk.post(POLICY, sent).status_code for _ in range(2)] == [302, 302]


def test_a_character_keeps_what_another_tab_changed(desk, bo):
    stale = filled_in(desk.get(bo))
    update_character("bo", {"enabled": False, "memory": "Rewritten."}, actor=None)
    desk.post(bo, stale | {"credit": "Ann"})
    saved = character_called("bo")
    assert (saved.enabled, saved.memory, saved.credit) == (False, "Rewritten.", "Ann")


def test_text_typed_for_a_deleted_character_can_still_be_saved(desk, bo):
    stale = filled_in(desk.get(bo))
    delete_character("bo", actor=None)
    offer = desk.post(bo, stale | {"credit": "Ann"})
    new = reverse("battles:new_character")
    assert f'action="{new}"' in offer.text
    desk.post(new, filled_in(offer))
    saved = character_called("bo")
    assert (saved.memory, saved.credit) == ("One line.\nAnother.", "Ann")


def set_judge(host):
    endpoint = {"base_url": f"https://{host}/v1", "model": "big"}
    update_setup({"judge_endpoint": endpoint}, actor=None)


def test_evaluation_settings_keep_a_judge_chosen_meanwhile(desk):
    stale = filled_in(desk.get(SETUP))
    set_judge("judge.example")
    desk.post(SETUP, stale | {"safety_sample_size": 7})
    assert (current_setup().judge.model, current_setup().safety_sample_size) == ("big", 7)


def test_a_key_never_goes_to_an_address_that_its_page_did_not_show(desk):
    set_judge("first.example")
    stale = filled_in(desk.get(SETUP))
    set_judge("second.example")
    assert "second.example" in desk.post(SETUP, stale | {"api_key": "for-the-first"}).text
    assert not current_setup().judge.api_key


def test_the_admin_has_no_form_that_could_go_stale(rf, operator):
    request = rf.get("/admin/")
    request.user = operator
    models = [model for model in apps.get_models() if admin.site.is_registered(model)]
    assert models
    assert not [m for m in models if admin.site.get_model_admin(m).has_change_permission(request)]
