"""Changing a submission in place: only what cannot change a reply."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import Field, ValidationError

from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.encryption import Secret
from arena.core.errors import InvalidInput
from arena.providers.addresses import Headers, Key, is_plainly_private, seal_headers
from arena.submissions.intake.draft import (
    Capabilities,
    Draft,
    Endpoint,
    Faults,
    Line,
    SignedUrl,
    SigningSecret,
    nested_faults,
    without_blanks,
)
from arena.submissions.intake.references import needs_a_price
from arena.submissions.intake.rules import FIELDS_BY_TYPE, Fault, capability_faults
from arena.submissions.intake.versions import public_part
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.lookup import is_trusted, require_manager
from arena.submissions.models import Submission
from inference.providers.pricing import Price
from inference.validation import WHOLE_OBJECT, StrictModel

_IN_THE_RECIPE = "This is part of the recipe. Resubmit to change it."
_SHOWN = ("model_name", "price", "capabilities", "webhook")
_price_locks: list[Callable[[Submission], bool]] = []


class EndpointKeys(StrictModel):
    api_key: Key | None = Field(default=None, repr=False)
    headers: Headers | None = Field(default=None, repr=False)


class FunctionKey(StrictModel):
    secret: SigningSecret = Field(repr=False)


class Edit(StrictModel):
    """What is left out stays, and a null removes a field."""

    model_name: Line | None = None
    price: Price | None = None
    capabilities: Capabilities | None = None
    hf_auth_token: Key | None = Field(default=None, repr=False)
    endpoint: EndpointKeys | None = None
    function: FunctionKey | None = None
    webhook: SignedUrl | None = None


def lock_price_while(is_billed: Callable[[Submission], bool]) -> None:
    """For an app above this one that spends budgets at a model's price. Call it at the start."""
    _price_locks.append(is_billed)


def edit_submission(submission: Submission, data: object, *, actor: User | None) -> Submission:
    """It keeps its id and its rating."""
    require_manager(actor, submission)
    edit = _read(data)
    with roster_lock():
        row = Submission.objects.get(pk=submission.pk)
        if faults := dict(_faults(row, edit, actor)):
            raise InvalidInput(faults)
        given = edit.model_dump(exclude_unset=True)
        shown = {name: given[name] for name in _SHOWN if name in given}
        sent = public_part(without_blanks(row.sent | shown))
        Submission.objects.filter(pk=row.pk).update(sent=sent, **_columns(given, actor))
        record_action(actor, "edit submission", target=row, detail=_described(row, given))
    return Submission.objects.get(pk=row.pk)


def _read(data: object) -> Edit:
    if not isinstance(data, Mapping):
        raise InvalidInput({WHOLE_OBJECT: "Expected an object."})
    try:
        return Edit.model_validate({k: None if v == "" else v for k, v in data.items()})
    except ValidationError as error:
        found = nested_faults(error)
    fixed = Draft.model_fields.keys() - Edit.model_fields.keys()
    fixed |= {
        f"endpoint.{name}"
        for name in Endpoint.model_fields.keys() - EndpointKeys.model_fields.keys()
    }
    fixed.add("function.url")
    faults: Faults = {}
    for path, messages in (found if isinstance(found, dict) else {WHOLE_OBJECT: found}).items():
        name, _, part = path.partition(".")
        fault = _IN_THE_RECIPE if path in fixed else messages
        known = faults.get(name)
        faults[name] = (known if isinstance(known, dict) else {}) | {part: fault} if part else fault
    raise InvalidInput(faults)


def _faults(row: Submission, edit: Edit, actor: User | None) -> Iterator[Fault]:
    yield from capability_faults(edit.capabilities, row.formatter)
    if row.provider and edit.endpoint:
        yield "endpoint", f"It uses the key of the provider {row.provider}. Change it there."
    if (
        row.provider
        and row.provider.needs_prices
        and "price" in edit.model_fields_set
        and not edit.price
    ):
        yield "price", needs_a_price(row.provider)
    if (
        "price" in edit.model_fields_set
        and (edit.price and edit.price.as_dict()) != row.price
        and not is_trusted(actor)
        and any(is_billed(row) for is_billed in _price_locks)
    ):
        yield "price", "Products' budgets are spent at this price, so ask an operator to change it."
    if edit.webhook and not is_trusted(actor) and is_plainly_private(edit.webhook.url):
        yield "webhook", {"url": "Use a public address."}
    for name in sorted(edit.model_fields_set - set(FIELDS_BY_TYPE[row.submission_type])):
        yield name, f"The type {row.submission_type} does not take this field."


def _columns(given: dict[str, Any], actor: User | None) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if "model_name" in given:
        columns["model_name"] = given["model_name"] or ""
    if "price" in given:
        columns |= {"price": given["price"], "figures_at": None}
    if "capabilities" in given:
        columns["capabilities"] = given["capabilities"] or []
    if "hf_auth_token" in given:
        columns["hf_auth_token"] = Secret.seal(given["hf_auth_token"])
    if "webhook" in given:
        webhook = given["webhook"] or {}
        columns["webhook_url"] = Secret.seal(webhook.get("url"))
        columns["webhook_secret"] = Secret.seal(webhook.get("secret"))
        columns["webhook_allow_private"] = is_trusted(actor)
    keys = given.get("endpoint") or given.get("function") or {}
    for name, value in keys.items():
        columns |= (
            {"headers": seal_headers(value)}
            if name == "headers"
            else {"secret": Secret.seal(value)}
        )
    if keys:  # The old key may have got it set aside.
        columns |= {"failed_replies": 0, "set_aside_until": None}
    return columns


def _described(row: Submission, given: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}: {getattr(row, name) or None} → {value}" if name in _SHOWN[:-1] else name
        for name, value in given.items()
    )
