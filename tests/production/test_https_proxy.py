"""The site as a proxy that ends HTTPS presents it."""

import pytest
import requests

from tests.site import Site

PUBLIC = {"PUBLIC_URL": "https://arena.example"}
FORWARDED = {"Host": "arena.example", "X-Forwarded-Proto": "https"}


def get(site, path, headers):
    return requests.get(site.url + path, headers=headers, allow_redirects=False, timeout=60)


@pytest.mark.parametrize(("proxy", "status"), [("127.0.0.1", 200), ("192.0.2.1", 301)])
def test_only_a_trusted_proxy_can_vouch_for_https(tmp_path, proxy, status):
    site = Site(tmp_path, command=["web"], TRUSTED_PROXIES=proxy, **PUBLIC)
    site.run("migrate")
    with site:
        page = get(site, "/accounts/login/", FORWARDED)
        assert page.status_code == status
        this_host_only = "max-age=31536000" if status == 200 else None
        assert page.headers.get("Strict-Transport-Security") == this_host_only
        assert ("Secure" in page.headers.get("Set-Cookie", "")) == (status == 200)
        assert get(site, "/readyz", {}).status_code == 200
