"""A bounded cache, for plans that are made from more than their key, which `lru_cache` cannot."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")
_MAX_ENTRIES = 512


class Memo(Generic[T]):
    """The key None stands for a call that cannot be recognised again, and is never stored."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, T] = {}
        self.get = self._entries.get

    def put(self, key: Hashable, value: T) -> None:
        if len(self._entries) >= _MAX_ENTRIES:
            self.clear()
        if key is not None:
            self._entries[key] = value

    def clear(self) -> None:
        self._entries.clear()
