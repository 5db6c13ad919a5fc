"""Adding, changing and removing providers. Only operators do, as the key is the arena's."""

from typing import Annotated, Any, Literal

from django.db import IntegrityError
from django.db.models import QuerySet
from pydantic import Field

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.encryption import Secret
from arena.core.errors import Conflict, InvalidInput, NotFound
from arena.providers.addresses import BaseUrl, Headers, Key, seal_headers
from arena.providers.models import Provider
from inference.errors import InvalidFields
from inference.providers.presets import OTHER, PRESETS, preset_at
from inference.validation import Model, StrictModel, parse_fields

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=50)]


class ProviderChanges(StrictModel):
    """What is left out stays. A null removes the key, the headers or the budget."""

    base_url: BaseUrl | None = Field(default=None, repr=False)
    api_key: Key | None = Field(default=None, repr=False)
    headers: Headers | None = Field(default=None, repr=False)
    monthly_budget_usd: float | None = Field(default=None, ge=0, le=1e9)


class NewProvider(ProviderChanges):
    """The preset gives the base URL. Left out, it is told from the URL, or else from the name."""

    name: Name
    preset: Literal[*PRESETS] | None = None  # type: ignore[valid-type]


def parsed(model: type[Model], data: object) -> Model:
    try:
        return parse_fields(model, data, {})
    except InvalidFields as error:
        raise InvalidInput(error.faults) from None


def find_provider(name: str) -> Provider:
    found = name.isprintable() and Provider.objects.filter(name=name).first()
    if not found:
        raise NotFound("There is no such provider.")
    return found


def create_provider(data: object, *, actor: User | None) -> Provider:
    require_operator(actor)
    new = parsed(NewProvider, data)
    preset = new.preset or (preset_at(new.base_url) if new.base_url else new.name.lower())
    ways, faults = PRESETS.get(preset, OTHER), {}
    if not (base_url := new.base_url or ways.base_url):
        faults["base_url"] = f"Give the base URL, such as {ways.hint or 'https://HOST/v1'}."
    if ways.needs_key and not (new.api_key or new.headers):
        faults["api_key"] = f"{ways.label} needs a key."
    if faults:
        raise InvalidInput(faults)
    try:
        with write_transaction():
            record_action(actor, "add provider", target=new.name)
            return Provider.objects.create(
                name=new.name,
                preset=preset,
                base_url=Secret.seal(base_url),
                api_key=Secret.seal(new.api_key),
                headers=seal_headers(new.headers),
                monthly_budget_usd=new.monthly_budget_usd,
            )
    except IntegrityError:
        raise InvalidInput({"name": "Another provider has this name."}) from None


@write_transaction()
def change_provider(provider: Provider, data: object, *, actor: User | None) -> Provider:
    """A new key serves its submissions' next replies."""
    require_operator(actor)
    changes = parsed(ProviderChanges, data)
    given = changes.model_fields_set
    provider = _locked(provider)
    if changes.base_url:
        _move(provider, changes.base_url, given)
    if "api_key" in given:
        provider.api_key = Secret.seal(changes.api_key)
    if "headers" in given:
        provider.headers = seal_headers(changes.headers)
    if given & {"api_key", "headers"}:
        provider.submissions.update(failed_replies=0, set_aside_until=None)
    details = sorted(given - {"monthly_budget_usd"})
    if "monthly_budget_usd" in given and changes.monthly_budget_usd != provider.monthly_budget_usd:
        details.append(f"budget {provider.monthly_budget_usd} → {changes.monthly_budget_usd}")
        provider.monthly_budget_usd = changes.monthly_budget_usd
    if provider.needs_prices and (unpriced := _named(_in_use(provider).filter(price__isnull=True))):
        fault = f"A budget is counted from prices. Give a price to {unpriced} first."
        raise InvalidInput({"monthly_budget_usd": fault})
    provider.save()
    record_action(actor, "change provider", target=provider, detail=", ".join(details))
    return provider


@write_transaction()
def delete_provider(provider: Provider, *, actor: User | None) -> None:
    require_operator(actor)
    provider = _locked(provider)
    if users := _named(_in_use(provider)):
        raise Conflict(f"{provider} serves {users}. Tear them down first.")
    record_action(actor, "delete provider", target=provider)
    provider.delete()


def _locked(provider: Provider) -> Provider:
    """A new submission takes the same lock, and so does a charge."""
    if found := Provider.objects.select_for_update().filter(pk=provider.pk).first():
        return found
    raise NotFound("There is no such provider.")


def _move(provider: Provider, base_url: str, given: set[str]) -> None:
    if rated := _named(_in_use(provider).exclude(activated_at=None)):
        if base_url != provider.base_url.reveal():
            fault = f"It is part of the recipe of {rated}. Add another provider instead."
            raise InvalidInput({"base_url": fault})
        return
    # A secret is only ever sent to the URL that it was given for.
    stale = [
        name for name in ("api_key", "headers") if getattr(provider, name) and name not in given
    ]
    if stale and base_url != provider.base_url.reveal():
        raise InvalidInput(dict.fromkeys(stale, "A new URL needs this again."))
    provider.base_url = Secret.seal(base_url)


def _in_use(provider: Provider) -> QuerySet[Any]:
    return provider.submissions.exclude(status__in=("failed", "torndown"))


def _named(submissions: QuerySet[Any]) -> str:
    ids = list(submissions.order_by("id").values_list("submission_id", flat=True))
    return ", ".join(ids[:5]) + (f" and {len(ids) - 5} more" if len(ids) > 5 else "")
