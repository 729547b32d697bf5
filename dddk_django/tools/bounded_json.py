"""Converts a host's value to JSON data, and stops reading it at a maximum length."""

import asyncio
import dataclasses
from collections import deque
from collections.abc import (
    AsyncIterable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    MappingView,
    Set,
)
from contextlib import suppress
from enum import Enum
from itertools import islice
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.db.models import QuerySet
from django.db.models.query import RawQuerySet
from pydantic import BaseModel
from pydantic.dataclasses import is_pydantic_dataclass
from pydantic_core import to_json, to_jsonable_python

from dddk_django.conf import get_config
from dddk_django.text import make_storable

INITIAL_ROW_LIMIT, ROW_LIMIT_FACTOR = 25, 4
COLLECTION_TYPES: tuple[type[Any], ...] = (list, tuple, deque, range, Set, MappingView, QuerySet)
ITERATOR_TYPES = (Iterator, AsyncIterable)
_SCALAR_TYPES = (str, int, float, type(None))


@dataclasses.dataclass(slots=True)
class ConsumedIterator:
    """The items that were read from `iterator`, which cannot be read again."""

    iterator: object
    items: list[Any] = dataclasses.field(default_factory=list)
    is_exhausted: bool = False


class BoundedConverter:
    """Reads a value until its JSON text has `max_length` characters. This may run queries.

    Converters that read the same value must share `consumed_iterators`, which is keyed by `id()`.
    """

    def __init__(
        self, max_length: int, consumed_iterators: dict[int, ConsumedIterator] | None = None
    ) -> None:
        self._max_length = self._remaining_length = max_length
        self.is_truncated = False
        self.consumed_iterators = {} if consumed_iterators is None else consumed_iterators

    def convert_value(self, value: Any) -> Any:
        """Return storable JSON data whose text is a prefix of that of `value`, but for brackets."""
        value = self.normalize_value(value)
        if isinstance(value, str):
            return self._convert_text(value, max(self._remaining_length, 0))
        if isinstance(value, _SCALAR_TYPES):
            self._remaining_length -= len(to_json(value))
            return value
        self._remaining_length -= 1  # The opening bracket.
        if isinstance(value, Mapping):
            return {
                self._convert_key(key): self.convert_value(item)
                for key, item in self._limit_items(value.items())
            }
        if isinstance(value, QuerySet):
            return self._convert_queryset(value)
        if isinstance(value, COLLECTION_TYPES):
            return self._convert_items(value)
        return self._convert_iterator(value)

    def normalize_value(self, value: Any) -> Any:
        """Return `value` as a JSON scalar, a mapping, a collection or an iterator."""
        if isinstance(value, Enum):
            return self.normalize_value(value.value)
        if isinstance(value, (*_SCALAR_TYPES, Mapping, *COLLECTION_TYPES, *ITERATOR_TYPES)):
            return value
        max_length = max(self._remaining_length, 0) + 1
        if isinstance(value, bytes | bytearray):  # A UTF-8 character has at most 4 bytes.
            return value[: 4 * max_length].decode(errors="replace")
        if dataclasses.is_dataclass(type(value)) and not is_pydantic_dataclass(type(value)):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, BaseModel):  # Its serializer would read an iterator to the end.
            iterators = {name: item for name, item in value if isinstance(item, Iterator)}
            slices = {name: islice(item, max_length) for name, item in iterators.items()}
            value = value.model_copy(update=slices) if slices else value
            with suppress(UnicodeEncodeError):  # Raised for a lone surrogate in a dict key.
                return to_jsonable_python(value, fallback=self._convert_unsupported)
            value = value.model_copy(update=make_storable(dict(value)))
        return to_jsonable_python(value, fallback=self._convert_unsupported)

    def _convert_unsupported(self, value: Any) -> Any:
        if isinstance(value, (Mapping, *COLLECTION_TYPES, *ITERATOR_TYPES)):
            converter = BoundedConverter(self._remaining_length + 1, self.consumed_iterators)
            return converter.convert_value(value)
        if not any("__str__" in vars(base) for base in type(value).__mro__[:-1]):
            raise TypeError(
                f"A {type(value).__name__} is not JSON serializable. Return plain data."
            )
        # Model instances too, because their fields may hold secrets such as a password hash.
        return make_storable(str(value)[: max(self._remaining_length, 0) + 1])

    def _convert_text(self, text: str, max_length: int) -> str:
        prefix = text[:max_length]
        self.is_truncated |= len(prefix) < len(text)
        self._remaining_length -= len(prefix) + 2
        return make_storable(prefix)

    def _convert_key(self, key: Any) -> str:
        if isinstance(key, Enum) or not isinstance(key, str):
            key = tuple(make_storable(key)) if isinstance(key, tuple) else key
            [key] = to_jsonable_python({key: None}, fallback=self._convert_unsupported)
        # A key that was cut to the remaining length could overwrite an earlier one.
        return self._convert_text(key, self._max_length)

    def _reserve_item(self) -> bool:
        """Count the separator of one more item. Return False if the item exceeds the limit."""
        self.is_truncated |= self._remaining_length <= 0
        self._remaining_length -= 1
        return not self.is_truncated

    def _limit_items[T](self, items: Iterable[T]) -> Iterator[T]:
        for index, item in enumerate(items):
            self._remaining_length += index == 0  # The first item has no separator.
            if not self._reserve_item():
                return
            yield item

    def _convert_items(self, items: Iterable[Any]) -> list[Any]:
        return [self.convert_value(item) for item in self._limit_items(items)]

    def _convert_queryset(self, queryset: QuerySet[Any]) -> list[Any]:
        """Repeat the query with a growing LIMIT, because the width of its rows is unknown.

        OFFSET can skip rows of an unordered queryset, and `iterator()` is unbounded on MySQL.
        """
        initial_length, row_limit = self._remaining_length, INITIAL_ROW_LIMIT
        while True:
            rows = self._convert_items(queryset[:row_limit])
            if self.is_truncated or len(rows) < row_limit:
                return rows
            self._remaining_length, row_limit = initial_length, row_limit * ROW_LIMIT_FACTOR

    def _convert_iterator(self, iterator: Iterator[Any] | AsyncIterable[Any]) -> list[Any]:
        if consumed := self.consumed_iterators.get(id(iterator)):
            items = self._convert_items(consumed.items)
            self.is_truncated |= not consumed.is_exhausted
            return items
        consumed = self.consumed_iterators[id(iterator)] = ConsumedIterator(iterator)
        if isinstance(iterator, RawQuerySet):  # Its `__aiter__` would load every row.
            iterator = iterator.iterator()
        if isinstance(iterator, AsyncIterable):
            return async_to_sync(self._convert_async_iterator)(iterator, consumed)
        try:
            return self._convert_items(_record_items(iterator, consumed))
        finally:
            if isinstance(iterator, Generator):
                iterator.close()

    async def _convert_async_iterator(
        self, iterator: AsyncIterable[Any], consumed: ConsumedIterator
    ) -> list[Any]:
        items: list[Any] = []
        self._remaining_length += 1  # The first item has no separator.
        try:
            # The timeout releases the thread that is blocked in `async_to_sync`.
            async with asyncio.timeout(get_config().limits.tool_seconds):
                async for item in iterator:
                    consumed.items.append(item)
                    if not self._reserve_item():
                        return items
                    if isinstance(item, _SCALAR_TYPES):
                        items.append(self.convert_value(item))
                    else:
                        items.append(await sync_to_async(self.convert_value)(item))
        finally:
            if close_iterator := getattr(iterator, "aclose", None):
                await close_iterator()
        consumed.is_exhausted = True
        return items


def _record_items(iterator: Iterator[Any], consumed: ConsumedIterator) -> Iterator[Any]:
    for item in iterator:
        consumed.items.append(item)
        yield item
    consumed.is_exhausted = True


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
