"""The names of spins, and matching pandas objects by them. pandas itself is never imported."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from engine.errors import ModelError

Labels: TypeAlias = tuple[str, ...]


def checked_labels(labels: Iterable[object], n: int) -> Labels:
    names = tuple(map(str, labels))
    if len(names) != n:
        raise ModelError(f"There are {len(names)} labels for {n} spins. Give one for each.")
    if len(set(names)) < n:
        raise ModelError(
            f"The label {Counter(names).most_common(1)[0][0]!r} is repeated. Labels must differ."
        )
    return names


def is_labelled(values: object) -> bool:
    """Whether `values` is a pandas Series or DataFrame."""
    return hasattr(values, "axes") and hasattr(values, "to_numpy")


def matched_matrix(frame: Any, labels: Labels | None) -> tuple[Any, Labels | None]:
    """A square frame's values, with rows and columns in one order, and their labels.

    `labels` give that order if they are the frame's own, and otherwise name a frame that has none.
    """
    sides = [checked_labels(axis, len(axis)) for axis in frame.axes]
    names = labels or next((side for side in sides if not _counts(side)), None)
    if names is None:
        return frame.to_numpy(), None
    rows = _places(sides[0], names, "w has no row")
    return frame.to_numpy()[np.ix_(rows, _places(sides[1], names, "w has no column"))], names


def matched_vector(series: Any, labels: Labels | None, n: int) -> tuple[Any, Labels | None]:
    """The values of a series of n fields, in the order of the spins, and the spins' labels."""
    own, values = checked_labels(max(series.axes, key=len), n), series.to_numpy().ravel()
    names = labels or _numbers(n)
    if labels is None and set(own) != set(names):
        return values, own
    return values[_places(own, names, "theta has no field")], labels


def in_order_of(labels: Labels | None, n: int, values: Any, name: str) -> Any:
    """A series or a frame's columns, as an array in the order of the spins. Others stay as they are."""
    if not is_labelled(values) or len(values.axes[-1]) != n:
        return values
    own, names = checked_labels(values.axes[-1], n), labels or _numbers(n)
    by_position = labels is None and set(own) != set(names)
    return values.to_numpy()[..., _places(own, own if by_position else names, f"{name} has no spin")]


def _numbers(n: int) -> Labels:
    return tuple(map(str, range(n)))


def _counts(names: Labels) -> bool:
    """Whether these are the numbers that pandas gives to an axis without labels."""
    return names == _numbers(len(names))


def _places(own: Labels, wanted: Labels, complaint: str) -> Sequence[int]:
    places = {name: place for place, name in enumerate(own)}
    if (missing := next((name for name in wanted if name not in places), None)) is None:
        return [places[name] for name in wanted]
    if _counts(own):
        return range(len(own))
    raise ModelError(
        f"{complaint} labelled {missing!r}. Use the same labels throughout, or match by position with "
        ".to_numpy()."
    )
