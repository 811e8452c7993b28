"""JSON documents, checked against their declared layout."""

import re
from typing import TypeVar

import msgspec

from engine.formats.source import Source

_Layout = TypeVar("_Layout")
_NOT_FINITE = re.compile(rb"(?i)nan|-?inf")


def decoded(source: Source, layout: type[_Layout], title: str, advice: str = "") -> _Layout:
    data = source.text.encode()
    try:
        return msgspec.json.decode(data, type=layout)
    except msgspec.ValidationError as error:
        raise source.error(f"this is not {title} ({error}). {advice}".rstrip()) from None
    except (msgspec.DecodeError, RecursionError) as error:
        position = int(found[1]) if (found := re.search(r"byte (\d+)", str(error))) else len(data.rstrip())
        cause = "it holds a number that is not finite" if _NOT_FINITE.match(data, position) else str(error)
        raise source.error(f"this is not valid JSON: {cause}.", data.count(b"\n", 0, position) + 1) from None
