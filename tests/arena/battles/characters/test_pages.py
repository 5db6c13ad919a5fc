import pkgutil
from importlib import import_module

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.battles import migrations
from arena.battles.characters.editing import EDITABLE_FIELDS, update_character
from arena.battles.models import Character
from tests.arena.battles.factories import make_character

pytestmark = pytest.mark.usefixtures("no_characters")


def test_a_migration_installs_a_dozen_sound_starters():
    modules = [
        import_module(f"{migrations.__name__}.{module.name}")
        for module in pkgutil.iter_modules(migrations.__path__)
    ]
    (install,) = [each.install_starters for each in modules if hasattr(each, "install_starters")]
    install(apps, None)
    starters = list(Character.objects.values(*EDITABLE_FIELDS))
    for fields in starters:
        assert all(fields.values())
        assert update_character(fields["slug"], fields, actor=None).credit == "Model-written"
    assert len(starters) == 12


def test_the_gallery_offers_enabled_characters_and_their_leaderboard(client):
    make_character("wren", category="sea & sky")
    make_character("heron", enabled=False)
    page = client.get("/characters/").text
    assert "/?character=wren" in page
    assert "/leaderboard/?category=sea%20%26%20sky" in page
    assert "heron" not in page.lower()


def test_a_characters_text_stays_text(client):
    make_character(name="<b>Wren", description="<script>x</script>")
    page = client.get("/characters/").text
    assert "<b>Wren" not in page
    assert "&lt;script&gt;x" in page


def test_a_refused_edit_keeps_what_was_typed(client, operator):
    make_character("wren")
    client.force_login(operator)
    typed = {"name": "Ibis", "slug": "wren", "memory": "Wades in the shallows."}
    response = client.post("/operate/characters/new/", typed)
    assert response.status_code == 400
    assert "This one is taken." in response.text
    assert typed["memory"] in response.text


def test_a_malformed_card_is_explained_on_the_page(client, operator):
    client.force_login(operator)
    response = client.post("/operate/characters/", {"file": SimpleUploadedFile("a.json", b"[]")})
    assert "The card is a list, not a JSON object." in response.text


@pytest.mark.parametrize("route", ["", "new/", "wren/edit/", "wren/change/"])
def test_a_developer_changes_nothing(client, developer, route):
    make_character("wren")
    client.force_login(developer)
    response = client.post(f"/operate/characters/{route}", {"name": "X", "action": "delete"})
    assert (response.status_code, Character.objects.get().name) == (403, "Wren")
