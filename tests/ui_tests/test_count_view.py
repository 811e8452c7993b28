"""The Count view's two runs of annealing."""

import pytest

from isingtui.explorer.session import Session
from isingtui.explorer.state import State
from tests.ui_tests.driving import exploring


@pytest.mark.parametrize(("n", "other"), [(6, "bp-forest"), (200, "uniform")])
async def test_both_starts_are_drawn_until_one_is_chosen(n, other, short_chains):
    state = (
        State().with_model("chain", {"n": n, "beta": 0.3 if n < 9 else 1}).with_methods("count", ["annealed"])
    )
    async with exploring(Session(state), view="Count") as explorer:
        assert explorer.state.other_start.algorithm == other
        assert f"annealed from {other}" in explorer.text
        await explorer.go_to("start")
        await explorer.press("right")
        assert explorer.state.other_start is None


async def test_a_small_screen_names_every_estimator_in_full():
    async with exploring("chain", (80, 24), n=6, beta=0.3, epsilon=0.3) as explorer:
        await explorer.press("c")
        legend = explorer.text.splitlines()[2]
        for name in ("annealed", "telescoping", "self-reduction", "naive"):
            assert name in legend
