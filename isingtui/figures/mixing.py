"""The figures of the Mixing view."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine.runtime.arrays import Floats, Spins
from isingtui.figures.data import PICTURE_SIDE, Axis, AxisLine, Picture, Plot, Series, floats, matrix_picture
from isingtui.figures.inks import COOL, GREEN, PLAIN, RED, VIOLET, WARM

if TYPE_CHECKING:
    from engine.mixing_scan import MixingPoint

GAP_SIZES = (2, 4, 6, 10, 14, 20, 30, 40, 60, 80, 100, 125, 150, 175, 200)
GAP_BETAS = ((0.5, COOL), (1.0, GREEN), (1.5, WARM))
GAP_DECADES = 4
CURVE_POINTS = 2001


def influence(point: "MixingPoint") -> Picture:
    if point.dobrushin is None:
        return Picture(
            "Influence",
            np.zeros((0, 0)),
            "R",
            blank=f"Every spin has the same influence, {point.norm / (point.n - 1):.3g}, on every other.",
        )
    entries = point.dobrushin.influence.tocoo()
    title = "Influence of j on i" + ("" if point.exact else ", at most")
    return matrix_picture(title, "R", entries.shape[0], entries.row, entries.col, entries.data, mirror=False)


def norms(point: "MixingPoint", scan: Sequence["MixingPoint"], crossing: float | None) -> Plot:
    exact = point.exact and all(one.exact for one in scan)
    series = (
        Series(
            "‖R‖" if exact else "bound on ‖R‖",
            floats(one.beta for one in scan),
            floats(one.norm for one in scan),
            COOL,
        ),
        _here(point, point.norm),
    )
    rules = [AxisLine("y", 1.0)]
    if crossing is not None:
        rules.append(
            AxisLine("x", crossing, f"{'fails' if exact else 'unproven'} at β = {crossing:.4g}", RED)
        )
    return Plot("Dobrushin's condition", Axis("β", low=0), Axis("norm", low=0), series, tuple(rules))


def gaps(point: "MixingPoint", scan: Sequence["MixingPoint"]) -> Plot:
    points = sorted([*scan, point], key=lambda one: one.beta)
    betas, true = floats(one.beta for one in points), floats(one.gap for one in points)
    series = [Series("Dobrushin's bound", betas, floats(one.gap_bound for one in points), COOL)]
    if (known := np.isfinite(true)).any():
        series.append(Series("true gap", betas[known], true[known], WARM))
    series.append(here := _here(point, point.gap or point.gap_bound))
    # An exponentially small gap leaves the foot of the plot, rather than pressing the rest against the top.
    floor = float(np.fmin(np.nanmax(true, initial=0) / 10**GAP_DECADES, here.y[0] / 10))
    y = Axis("gap", log=True, low=floor if (true < floor).any() else None)
    return Plot("Spectral gap", Axis("β", low=0), y, tuple(series), blank=point.refusal)


def _here(point: "MixingPoint", value: float | None) -> Series:
    return Series(f"β = {point.beta:g}", floats([point.beta]), floats([value]), PLAIN, "points")


def curie_weiss(n: int, beta: float, theta: float) -> tuple[Plot, Plot, Plot]:
    """f_n(m), P(M) and the gap against n. It computes them, so call it off the UI thread."""
    from engine.mixing import curie_weiss as closed

    m, free_energy = closed.free_energy(n, beta, theta)
    probabilities = closed.magnetisation_distribution(n, beta, theta)[1]
    spread = np.linspace(0, n, min(n + 1, CURVE_POINTS)).round().astype(int)
    # At large n the peaks are narrower than any even grid, so half of the points go by probability.
    massive = np.searchsorted(np.cumsum(probabilities), np.linspace(1e-6, 1 - 1e-6, CURVE_POINTS))
    shown = np.union1d(spread, massive)
    fine, axis, at = np.linspace(-1, 1, 201), Axis("m = M/n", low=-1, high=1), f"β = {beta:g}"
    energies = (
        Series("limit", fine, closed.free_energy_limit(fine, beta, theta), VIOLET),
        Series(f"n = {n:,}", m[spread], free_energy[spread], WARM),
    )
    peaks = tuple(AxisLine("x", peak, "maxima") for peak in closed.maxima(beta, theta))
    distribution = Series(f"n = {n:,}", m[shown], probabilities[shown], WARM)
    sizes = floats(GAP_SIZES)
    by_size = tuple(
        Series("", sizes, np.exp([closed.log_gap(n, b, theta) for n in GAP_SIZES]), ink, variant=f"β={b:g}")
        for b, ink in (dict(GAP_BETAS) | {beta: PLAIN}).items()
    )
    return (
        Plot(f"Curie-Weiss f_n(m), {at}", axis, Axis("f"), energies, peaks),
        Plot(f"Curie-Weiss P(M), {at}", axis, Axis("P", low=0), (distribution,)),
        Plot("Curie-Weiss gap against n", Axis("spins n", low=0, whole=True), Axis("gap", log=True), by_size),
    )


def trace(means: Floats, sweeps: int, paused: bool) -> Plot:
    steps = np.arange(sweeps - len(means) + 1, sweeps + 1, dtype=np.float64)
    return Plot(
        "Glauber dynamics" + (", paused" if paused else ""),
        Axis("sweep", whole=True),
        Axis("mean spin", low=-1, high=1),
        (Series("", steps, means, GREEN),),
        (AxisLine("y", 0.0),),
        blank="Press h to run the dynamics." if paused else "Nothing to show yet.",
    )


def spins(state: Spins, width: int | None) -> Picture:
    """The spins in reading order, `width` to a row or else in a square. A large model shows its corner."""
    width = width or max(int(np.ceil(np.sqrt(len(state)))), 1)
    rows = -(-len(state) // width)
    cells = np.pad(
        state[: PICTURE_SIDE * width].astype(float),
        (0, -len(state) % width * (rows <= PICTURE_SIDE)),
        constant_values=np.nan,
    )
    title = "Spins" if max(rows, width) <= PICTURE_SIDE else "Spins, in one corner"
    return Picture(title, cells.reshape(-1, width)[:, :PICTURE_SIDE], "x", "row", "column", scale=1)
