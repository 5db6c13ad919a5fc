"""A judge that was given by URL spends the budget of the saved provider whose key it has."""

from contextlib import suppress

from arena.core.encryption import UnreadableSecret
from arena.evaluations.models import Judge
from arena.providers.models import Provider
from arena.submissions.models import Submission
from inference.providers.pricing import Price


def provider_of(judge: Judge | None) -> Provider | None:
    if judge and judge.submission_id is None:
        for provider in Provider.objects.all():
            with suppress(UnreadableSecret):
                if (key := judge.api_key.reveal()) and key == provider.api_key.reveal():
                    return provider
    return None


def price_at(provider: Provider, model: str) -> Price | None:
    """That of the model's latest submission."""
    rows = Submission.objects.filter(provider=provider, endpoint_model=model).order_by("-pk")
    price = next(filter(None, rows.values_list("price", flat=True)), None)
    return Price.model_construct(**price) if price else None
