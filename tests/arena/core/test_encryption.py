import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.core.encryption import Secret, SecretField, UnreadableSecret


@given(st.text())
def test_a_sealed_secret_reads_back(text):
    assert Secret.seal(text).reveal() == text


def test_a_secret_shows_neither_when_printed_nor_when_stored():
    secret = Secret.seal("hunter2")
    assert "hunter2" not in f"{secret} {secret!r} {SecretField().get_prep_value(secret)}"


def test_plain_text_cannot_be_stored_by_mistake():
    with pytest.raises(TypeError):
        SecretField().get_prep_value("hunter2")


def test_another_secret_key_is_named_as_the_cause(settings):
    secret = Secret.seal("hunter2")
    settings.SECRET_KEY = "another"
    with pytest.raises(UnreadableSecret, match="another secret key"):
        secret.reveal()
