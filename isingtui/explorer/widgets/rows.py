"""Which of a form's fields are in view, and where."""

from collections.abc import Collection, Sequence
from textwrap import shorten
from typing import NamedTuple

from engine.settings import About, Setting
from engine.wording import counted
from isingtui.explorer.widgets.fields import Field

FOLD = "fold"
"""The name of the row that shows and hides the minor fields."""
HINT_WIDTH = 78


class Place(NamedTuple):
    line: int
    start: int
    width: int


def in_view(fields: Sequence[Field], unfolded: bool, needed: Collection[str]) -> list[Field]:
    """The main fields, and then the minor ones that are given or `needed`, or all if `unfolded`.

    A minor tick box is found in a list, and so is not among what unfolds.
    """

    def stays(field: Field) -> bool:
        return not field.minor or field.given or field.name in needed

    minor = [field for field in fields if field.minor and not field.ink]
    main = [field for field in fields if not field.minor or (field.ink and stays(field))]
    hidden = [field.label or field.name for field in minor if not stays(field)]
    if len(minor) < 2 or not hidden:
        return [*main, *minor]
    if unfolded:
        return [*main, _fold("− fewer settings", "Fold these settings away."), *minor]
    label = f"+ {counted(len(hidden), 'more setting')}"
    about = shorten(f"Space shows {', '.join(hidden)}.", HINT_WIDTH, placeholder=" …")
    return [*main, *filter(stays, minor), _fold(label, about)]


def places(fields: Sequence[Field], width: int) -> list[Place]:
    """A line for each field, except that two tick boxes share one where each fits its column."""
    placed: list[Place] = []
    split, needed = width // 2 - 1, [len(field.label) + 4 if field.ink else width for field in fields]
    for index, need in enumerate(needed):
        last = placed[-1] if placed else Place(-1, 1, 0)
        if last.start == 0 and needed[index - 1] < split and split + need <= width:
            placed[-1] = last._replace(width=split)
            placed.append(Place(last.line, split, width - split))
        else:
            placed.append(Place(last.line + 1, 0, width))
    return placed


def _fold(label: str, about: str) -> Field:
    return Field(FOLD, Setting(FOLD, str, "", About(about)), "", lambda state, _: state, label, button=True)
