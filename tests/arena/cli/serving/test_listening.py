import os

import pytest

from arena.cli.serving.listening import listen


@pytest.mark.parametrize(
    ("public_url", "given", "expected"),
    [
        ("", "", "127.0.0.1"),
        (" ", " ", "127.0.0.1"),
        ("", "arena.example", "arena.example"),
        ("https://arena.example", "", ""),
    ],
)
def test_empty_host_settings_count_as_unset(monkeypatch, public_url, given, expected):
    monkeypatch.setenv("RINGSIDE_PUBLIC_URL", public_url)
    monkeypatch.setenv("RINGSIDE_ALLOWED_HOSTS", given)
    with listen("127.0.0.1", 0):
        assert os.environ["RINGSIDE_ALLOWED_HOSTS"] == expected
