"""From a saved provider to requests."""

from asgiref.sync import sync_to_async

from arena.core import errors
from arena.core.database import release_connection
from arena.providers.addresses import reveal_headers
from arena.providers.budget import ProviderAccount
from arena.providers.models import Provider
from inference.chat.recipes import Server
from inference.errors import ModelError
from inference.providers.catalog import OfferedModel, list_models

LISTING_SECONDS = 20


def server_of(provider: Provider, model: str = "") -> Server:
    return Server(
        base_url=provider.base_url.reveal(),
        model=model,
        api_key=provider.api_key.reveal(),
        headers=tuple(reveal_headers(provider.headers).items()),
        preset=provider.preset,
        allow_private=True,
        account=ProviderAccount(provider.pk),
    )


async def offered_models(provider: Provider) -> list[OfferedModel]:
    await sync_to_async(release_connection)()
    try:
        return await list_models(server_of(provider), timeout_seconds=LISTING_SECONDS)
    except ModelError as error:
        raise errors.ModelFailed(f"{provider} did not list its models. {error}") from None
