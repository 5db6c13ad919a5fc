from typing import Any

from rest_framework import serializers
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from arena.api.common.parsing import validated

MAX_PAGE_SIZE = 1000


class PageQuery(serializers.Serializer):
    page = serializers.IntegerField(min_value=1, max_value=10**9, default=1)
    page_size = serializers.IntegerField(min_value=1, default=100)


class Pagination(BasePagination):
    """`{"results", "next"}` over a list or a queryset. It never counts the rows."""

    next_url: str | None = None

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        query = validated(PageQuery, request.query_params)
        size = min(query["page_size"], MAX_PAGE_SIZE)
        start = (query["page"] - 1) * size
        rows = list(queryset[start : start + size + 1])
        if len(rows) > size:
            url = request.build_absolute_uri()
            self.next_url = replace_query_param(url, "page", query["page"] + 1)
        return rows[:size]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next_url})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {"results": schema, "next": {"type": "string", "nullable": True}},
        }

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        descriptions = {"page": "Starts at 1.", "page_size": f"At most {MAX_PAGE_SIZE} are sent."}
        return [
            {
                "name": name,
                "in": "query",
                "required": False,
                "description": description,
                "schema": {"type": "integer", "minimum": 1},
            }
            for name, description in descriptions.items()
        ]
