"""What a new version inherits from the one before it."""

from collections.abc import Mapping
from typing import Any

from arena.accounts.models import User
from arena.core.encryption import Secret
from arena.providers.addresses import check_base_url, reveal_headers
from arena.submissions.intake.rules import FIELDS_BY_TYPE
from arena.submissions.models import Submission

_MERGED = ("generation_params", "formatter", "guard", "endpoint", "price")
# For each field that holds an address: the names of that address and of its secrets.
_ADDRESSED = {
    "endpoint": ("base_url", "api_key", "headers"),
    "function": ("url", "secret"),
    "webhook": ("url", "secret"),
}


def public_part(data: Mapping[str, Any]) -> dict[str, Any]:
    """What was sent, less secrets and addresses."""
    public = {name: value for name, value in data.items() if name != "hf_auth_token"}
    for field, hidden in _ADDRESSED.items():
        if field in public:
            public[field] = {key: value for key, value in data[field].items() if key not in hidden}
    return public


def with_changes(
    previous: Submission, changes: Mapping[str, Any], actor: User | None
) -> dict[str, Any]:
    """Objects are changed key by key. A null removes a field or a key."""
    kind = str(changes.get("submission_type") or previous.submission_type)
    fields = FIELDS_BY_TYPE.get(kind, FIELDS_BY_TYPE[previous.submission_type])
    kept = {name: value for name, value in previous.sent.items() if name in fields}
    same_repo = changes.get("model_repo", previous.model_repo) == previous.model_repo
    if not same_repo:
        kept.pop("revision", None)
    # An operator may not point a developer's token at another repo.
    is_owner = actor is not None and actor.pk == previous.owner_id
    if "hf_auth_token" in fields and "hf_auth_token" not in changes and (same_repo or is_owner):
        kept["hf_auth_token"] = previous.hf_auth_token.reveal()
    data = kept | dict(changes)
    if isinstance(endpoint := changes.get("endpoint"), dict) and endpoint.get("base_url"):
        kept["endpoint"] = kept.get("endpoint", {}) | {"provider": None}
    if isinstance(changes.get("formatter"), dict) and previous.formatter:
        kept["formatter"] = previous.formatter  # A preset's name has no keys to change.
    for field in _MERGED:
        if isinstance(kept.get(field), dict) and isinstance(changes.get(field), dict):
            data[field] = kept[field] | changes[field]
    for field in _ADDRESSED.keys() & kept.keys():
        if isinstance(data[field], dict):
            data[field] = _with_address(previous, field, data[field])
    return {name: without_nulls(value) for name, value in data.items()}


def _with_address(previous: Submission, field: str, given: dict[str, Any]) -> dict[str, Any]:
    """A secret is only ever sent to the URL that it was given for."""
    url_name, secret_name, *_ = _ADDRESSED[field]
    url, secret = _stored(previous, field)
    if given.get("provider") or not url:
        return given
    # With these sent again, a new version needs nothing that a lost secret key has sealed.
    has_headers = field == "endpoint" and previous.headers and "headers" not in given
    if secret_name in given and url_name in given and not has_headers:
        return given
    asked = str(given.get(url_name, url.reveal()))
    if url.reveal() not in (asked, asked.removesuffix("/"), check_base_url(asked)):
        return given
    headers = {"headers": reveal_headers(previous.headers)} if has_headers else {}
    return {url_name: url.reveal(), secret_name: secret.reveal(), **headers} | given


def _stored(previous: Submission, field: str) -> tuple[Secret, Secret]:
    if field == "webhook":
        return previous.webhook_url, previous.webhook_secret
    return previous.url, previous.secret


def without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: part for key, part in value.items() if part is not None}
