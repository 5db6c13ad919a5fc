"""Strict reading of request bodies."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from rest_framework import parsers, serializers
from rest_framework.exceptions import ParseError

MAX_NESTING = 32


class JSONParser(parsers.JSONParser):
    def parse(self, *args: Any, **kwargs: Any) -> Any:
        try:
            body = super().parse(*args, **kwargs)
        except RecursionError:
            raise _too_deep() from None
        _check_storable(body, depth=0)
        return body


class StrictSerializer(serializers.Serializer):
    """Names unknown fields along with the faulty ones. Also a mixin for model serializers."""

    def to_internal_value(self, data: Any) -> Any:
        known = {name for name, field in self.fields.items() if not field.read_only}
        sent = data.keys() if isinstance(data, Mapping) else ()
        unknown = {name: ["Unknown field."] for name in sent if name not in known}
        try:
            values = super().to_internal_value(data)
        except serializers.ValidationError as error:
            raise serializers.ValidationError(
                serializers.as_serializer_error(error) | unknown
            ) from None
        if unknown:
            raise serializers.ValidationError(unknown)
        return values


def validated(serializer_class: type[serializers.Serializer], data: Any, **options: Any) -> Any:
    serializer = serializer_class(data=data, **options)
    if not options:
        vars(serializer)["fields"] = _shared_fields(serializer_class)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


@cache
def _shared_fields(serializer_class: type[serializers.Serializer]) -> Any:
    """DRF copies them for each request, which takes longer than the checks themselves."""
    return serializer_class().fields


def _too_deep() -> ParseError:
    return ParseError(f"The JSON is nested more than {MAX_NESTING} levels deep.")


def _check_storable(value: Any, *, depth: int) -> None:
    """JSON can spell half a surrogate pair, which no database or response can hold."""
    if depth > MAX_NESTING:
        raise _too_deep()
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ParseError("The JSON holds half of a surrogate pair.") from None
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_storable(part, depth=depth + 1)
