"""Every feature at a small size, a usual one and ten times that, on graphs of several kinds."""

from collections.abc import Sequence

from benchmarks.wide import commands, library, views
from benchmarks.wide.growth import print_growth, print_heading

ROWS = library.rows() | commands.rows() | views.rows()


def run(names: Sequence[str]) -> bool:
    """Whether every row ran. A size that the product refuses is no failure."""
    print_heading()
    return all([print_growth(name, ROWS[name]) for name in names])  # noqa: C419  (go on after a failure)
