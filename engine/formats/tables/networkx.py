"""Edge lists as networkx writes them, which may have attributes for a weight and tuples for names.

(0, 1) (1, 1) {'weight': 0.5}
"""

import re

from engine.formats.source import Source

_SCALAR = re.compile(r"np\.\w+\(([^()\n\"]*)\)")  # NumPy's spelling of a number, as in np.int64(1)
_TUPLE = r"\((?:[^()\n\"]|\([^()\n\"]*\))*+\)"
_TUPLE_ENDS = re.compile(rf"(?m)^({_TUPLE})([ ,;\t])({_TUPLE})")
_ATTRIBUTES = re.compile(r"(?m)(?<=[ ,;\t])\{(?:'.*)?\}$")
_WEIGHT = re.compile(r"[{ ]'weight': (?:np\.\w+\()?([^,)}]+)")
_OPENING = 4_000


def as_plain_rows(source: Source, text: str) -> str:
    """`text` with tuples in quotation marks, and each edge's attributes cut down to its weight."""

    def weight(attributes: re.Match[str]) -> str:
        if found := _WEIGHT.search(attributes[0]):
            return found[1]
        raise source.error(
            "this edge has no attribute 'weight'. Give it one, or write the list with data=['its name'].",
            text.count("\n", 0, attributes.start()) + 1,
        )

    opening = text[:_OPENING]
    if _TUPLE_ENDS.search(opening):
        text = _TUPLE_ENDS.sub(r'"\1"\2"\3"', _SCALAR.sub(r"\1", text))
    return _ATTRIBUTES.sub(weight, text) if _ATTRIBUTES.search(opening) else text
