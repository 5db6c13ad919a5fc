import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.services.redis_server import redis_server
from tests.site import Site

pytestmark = pytest.mark.services


def test_a_scrape_adds_up_the_web_processes(tmp_path):
    command = ["serve", "--web-processes", "2"]
    with redis_server(tmp_path) as url, Site(tmp_path, command=command, REDIS_URL=url) as site:
        one, other = site.roles("web")
        # A suspended process accepts no connection, so each of the two answers once.
        for resting in (one, other):
            resting.suspend()
            requests.get(f"{site.url}/readyz", timeout=120)
            resting.resume()
        headers = {"Authorization": f"Bearer {site.token}"}
        text = requests.get(f"{site.url}/metrics", headers=headers, timeout=60).text
    counts = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == "ringside_http_requests_total" and sample.labels["route"] == "/readyz"
    ]
    assert counts == [2]
