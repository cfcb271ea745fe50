"""Counts and lists as they stand in messages."""

from collections.abc import Iterable


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listing(items: Iterable[str], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    names = list(items)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
