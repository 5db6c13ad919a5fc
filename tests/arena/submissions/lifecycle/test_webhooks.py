import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from arena.core.encryption import Secret
from arena.core.errors import InvalidInput
from arena.submissions.intake.creation import create_submission, resubmit
from arena.submissions.lifecycle import actions, webhooks
from arena.submissions.models import Submission, WebhookDelivery
from tests.arena.submissions.harness import endpoint
from tests.support import new_secret

SECRET = new_secret()


@pytest.fixture
def watched(submit, server, deployer):
    webhook = {"url": server.function_url("hook"), "secret": SECRET}
    return submit(endpoint(server.base_url, webhook=webhook))


def received(server):
    return [request for request in server.requests if request.path.endswith("/hook")]


def retry_now(workers):
    WebhookDelivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    workers.tick()


def test_an_owner_is_told_of_a_retirement_with_its_evidence(watched, server, workers):
    actions.retire(watched, reason="It trails.", evidence={"gap": -80})
    workers.drain()
    payloads = [Webhook(SECRET).verify(each.raw, each.headers) for each in received(server)]
    assert [payload["data"]["status"] for payload in payloads] == [
        "pending",
        "deployed",
        "inactive",
    ]
    assert payloads[-1]["type"] == "submission.inactive"
    assert payloads[-1]["data"]["evidence"] == {"gap": -80}


def test_a_failed_delivery_is_repeated_under_the_same_id(watched, server, workers):
    server.requests.clear()
    server.script("hook", status=500)
    actions.deactivate(watched, actor=None)
    workers.drain()
    server.script("hook")
    retry_now(workers)
    retry_now(workers)
    first, second = received(server)
    assert first.headers["webhook-id"] == second.headers["webhook-id"]


def test_a_receiver_that_never_answers_is_given_up_on(watched, server, workers):
    server.requests.clear()
    server.script("hook", status=500)
    actions.deactivate(watched, actor=None)
    for _ in range(12):
        retry_now(workers)
    assert len(received(server)) == len(webhooks.RETRY_SECONDS) + 1


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]", "[::ffff:127.0.0.1]"])
def test_a_developer_may_not_name_a_private_address(developer, server, host):
    webhook = {"url": f"http://{host}:{server.port}/", "secret": SECRET}
    with pytest.raises(InvalidInput, match="public address"):
        create_submission({"model_repo": "org/model", "webhook": webhook}, actor=developer)


def test_a_developers_name_that_leads_to_a_private_address_is_not_dialled(
    workers, server, developer
):
    webhook = {"url": "https://hooks.example/", "secret": SECRET}
    data = {"model_repo": "org/model", "webhook": webhook}
    create_submission(data, actor=developer)
    # As if that name now resolved to this machine.
    local = server.function_url("hook").replace("127.0.0.1", "localhost")
    Submission.objects.update(webhook_url=Secret.seal(local))
    webhooks.deliver_due()
    assert "private address" in WebhookDelivery.objects.get().last_error
    assert server.requests == []


def test_an_operators_resubmit_does_not_vouch_for_a_developers_address(developer, operator):
    webhook = {"url": "https://hooks.example/arena", "secret": SECRET}
    first = create_submission({"model_repo": "org/model", "webhook": webhook}, actor=developer)
    assert not resubmit(first, {}, actor=operator).webhook_allow_private
