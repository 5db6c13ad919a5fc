import pytest
from django.contrib.sessions.models import Session

from arena.accounts.users import update_account
from arena.battles.models import Conversation
from arena.core.database import in_database_thread
from tests.arena.battles.test_socket import PATIENCE, Tab, cookies_of_new_browser
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.django_db(transaction=True)


def switch_off(user):
    update_account(user, is_active=False, actor=None)


def sign_out(user):
    Session.objects.all().delete()


def change_password(user):
    user.set_password("another-password")
    user.save()


@pytest.fixture
def cookies(developer):
    make_submission("kestrel")
    make_submission("marlin")
    return cookies_of_new_browser(developer)


@pytest.mark.parametrize("end", [switch_off, sign_out, change_password])
async def test_an_open_battle_page_stops_with_its_sign_in(developer, cookies, end):
    tab = Tab(cookies)
    assert (await tab.connect(PATIENCE))[0]
    await tab.act("reveal", until="Send a message first")
    await in_database_thread(end, developer)
    await tab.send_json_to({"action": "send", "text": "Still here?"})
    assert (await tab.receive_output(PATIENCE))["type"] == "websocket.close"
    await tab.wait(PATIENCE)
    assert not await in_database_thread(Conversation.objects.exists)
