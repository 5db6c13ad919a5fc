import pytest


@pytest.mark.parametrize(
    ("referrer", "back"),
    [
        ("http://testserver/studies/?page=2", "/studies/?page=2"),
        ("http://testserver//elsewhere.example/", ""),
        ("https://elsewhere.example/studies/", ""),
    ],
)
def test_a_refusal_leads_back_only_to_a_page_of_this_site(client, db, referrer, back):
    response = client.get("/vote/withdrawn/", headers={"Referer": referrer})
    assert ("Go back" in response.text, response.context["back"]) == (bool(back), back)
