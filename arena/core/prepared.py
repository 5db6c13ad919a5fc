"""Querysets that are compiled once, for the few queries behind every vote and message.

Building and compiling a queryset takes several times as long as running one of these.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet

Row = TypeVar("Row")
NewRow = TypeVar("NewRow", bound=Model)


@contextmanager
def planned_once() -> Iterator[None]:
    """Has PostgreSQL keep the plans of the statements inside, as SQLite does for all.

    That needs parameters bound on the server, which some of Django's grouped queries cannot take.
    A plan made for a small table is kept while it grows, so look rows up rather than join them.
    """
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "postgresql":
        yield
        return
    from django.db.backends.postgresql.base import ServerBindingCursor

    connection.ensure_connection()
    driver = connection.connection
    usual, driver.cursor_factory = driver.cursor_factory, ServerBindingCursor
    try:
        yield
    finally:
        driver.cursor_factory = usual


class Slot(Expression):
    """Stands in a prepared queryset for the argument of this name, which is never None."""

    def __init__(self, name: str, output_field: Field) -> None:
        super().__init__(output_field)
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


class Compiled(Generic[Row]):
    """Decorates a function that builds a queryset. A call gives its rows, as the queryset would."""

    def __init__(self, build: Callable[[], QuerySet[Any, Row]]) -> None:
        self._build = build

    def __call__(self, **arguments: Any) -> list[Row]:
        queryset, compiler, sql, parameters = self._compiled
        connection = connections[DEFAULT_DB_ALIAS]
        values = [
            each.output_field.get_db_prep_value(arguments[each.name], connection)
            if isinstance(each, Slot)
            else each
            for each in parameters
        ]
        # Threads share the originals. Django's own code then runs the copies and builds the rows.
        compiler = _copy(compiler, connection=connection, as_sql=lambda: (sql, values))
        query = _copy(queryset.query, get_compiler=lambda *_, **__: compiler)
        with self._planning():
            return list(_copy(queryset, _query=query))

    def first(self, **arguments: Any) -> Row | None:
        return next(iter(self(**arguments)), None)

    def _planning(self) -> AbstractContextManager[None]:
        return nullcontext()

    @cached_property
    def _compiled(self) -> tuple[Any, Any, str, Any]:
        queryset = self._build()
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        return queryset, _copy(compiler, get_converters=lambda _: converters), sql, parameters


class Prepared(Compiled[Row]):
    """Also planned once, which suits a lookup by a unique key, or a table that stays small."""

    def _planning(self) -> AbstractContextManager[None]:
        return planned_once()


def insert(row: NewRow) -> NewRow:
    """Saves a new row of a model that has no `save` or signals of its own."""
    connection = connections[DEFAULT_DB_ALIAS]
    if not connection.features.can_return_columns_from_insert:  # SQLite before 3.35.
        row.save()
        return row
    fields, sql = _insertion(type(row))
    values = [each.get_db_prep_save(each.pre_save(row, True), connection) for each in fields]
    with planned_once(), connection.cursor() as cursor:
        cursor.execute(sql, values)
        (key,) = cursor.fetchone()
    if row.pk is None:
        row.pk = key
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


@cache
def _insertion(model: Any) -> tuple[list[Field], str]:
    meta, quote = model._meta, connections[DEFAULT_DB_ALIAS].ops.quote_name
    fields = [each for each in meta.concrete_fields if each is not meta.auto_field]
    columns = ", ".join(quote(each.column) for each in fields)
    slots = ", ".join(["%s"] * len(fields))
    table, key = quote(meta.db_table), quote(meta.pk.column)
    return fields, f"INSERT INTO {table} ({columns}) VALUES ({slots}) RETURNING {key}"


def _copy(original: Any, **changes: Any) -> Any:
    """`copy.copy` would run a queryset, as pickling does."""
    duplicate = object.__new__(type(original))
    duplicate.__dict__ = original.__dict__ | changes
    return duplicate
