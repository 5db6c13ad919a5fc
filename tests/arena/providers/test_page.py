from arena.providers.models import Provider
from arena.submissions.models import Submission
from tests.scripted_providers import KEY

PAGE = "/operate/providers/"


def test_a_faulty_provider_comes_back_without_its_secrets(client, operator):
    client.force_login(operator)
    typed = {"preset": "azure", "api_key": KEY, "headers": "X-Team: t3am-token"}
    page = client.post(PAGE, typed, headers={"HX-Request": "true"}).text
    assert "RESOURCE.openai.azure.com" in page
    assert not any(secret in page for secret in (KEY, "t3am-token"))


def test_a_failed_listing_gives_its_reason_and_still_takes_names(
    client, operator, provider, openai
):
    client.force_login(operator)
    openai.key = "another"
    page = client.get(f"{PAGE}work/offer/").text
    assert "Incorrect API key" in page
    assert 'name="others"' in page


def test_ticked_and_typed_models_get_their_prices_and_the_prompt(client, operator, provider):
    client.force_login(operator)
    form = {"models": "a:b", "input:a:b": "$2", "output:a:b": "8", "has:a:b": "tools"}
    client.post(f"{PAGE}work/add/", form | {"others": "mine 0 1.5\r\n", "system_prompt": "Hi"})
    rows = Submission.objects.order_by("pk")
    assert list(rows.values_list("endpoint_model", "price", "capabilities", "system_prompt")) == [
        ("a:b", {"input": 2, "output": 8}, ["tools"], "Hi"),
        ("mine", {"input": 0, "output": 1.5}, [], "Hi"),
    ]


def test_half_a_price_is_refused_by_the_models_name(client, operator, provider):
    client.force_login(operator)
    page = client.post(f"{PAGE}work/add/", {"models": "o4-mini", "input:o4-mini": "2"}).text
    assert "o4-mini: Give its input and output price" in page


def test_setting_a_budget_keeps_the_key(client, operator, provider):
    client.force_login(operator)
    client.post(f"{PAGE}work/change/", {"monthly_budget_usd": "20", "api_key": ""})
    saved = Provider.objects.get()
    assert (saved.monthly_budget_usd, saved.api_key.reveal()) == (20, KEY)
