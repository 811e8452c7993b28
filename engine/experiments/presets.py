"""Named sweeps. Settings given beside a preset override its own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from engine.experiments.cases import Case, Cases
from engine.observables import OBSERVABLES

DEFAULT_METHODS = ("mf", "bp")
DEFAULT_INSTANCES = 100


@dataclass(frozen=True)
class Preset:
    summary: str
    source: str
    values: Mapping[str, str]
    """Settings as they would be typed. Those that none of the chosen methods has are dropped."""
    methods: tuple[str, ...] = DEFAULT_METHODS
    instances: int = DEFAULT_INSTANCES
    cases: Cases = field(default_factory=dict)
    """Its models, if it has several. Its own name is then its source."""
    observables: tuple[str, ...] = ()

    @property
    def varied(self) -> set[str]:
        """The settings in which its models differ. Overriding one would make their labels untrue."""
        own = [case.values for case in self.cases.values()]
        return {name for values in own for name in values if len({one.get(name) for one in own}) > 1}


def default_methods(observables: Iterable[str]) -> tuple[str, ...]:
    """MF and BP, and tempering too if a fourth moment is needed, which no fixed point gives."""
    lacking = any(
        {"sum_fourth", "overlap_fourth"}.intersection(OBSERVABLES[name].needs) for name in observables
    )
    return (*DEFAULT_METHODS, "tempering") if lacking else DEFAULT_METHODS


def _sixteen_spins() -> Cases:
    """The set-up of Wainwright and Jordan (2003), as tabulated by Opper and Winther (2005).

    Fields are uniform in ±0.25. At strength d, couplings are uniform in (−2d, 0), (−d, d) or (0, 2d).
    """
    graphs = {"full": ("complete", {"n": "16"}), "grid": ("lattice", {"side": "4"})}
    ranges = {"repulsive": ("-2", "0"), "mixed": ("-1", "1"), "attractive": ("0", "2")}
    cases = {}
    for graph, (family, size) in graphs.items():
        for kind, (low, high) in ranges.items():
            strengths = ("1", "2") if graph == "grid" else ("0.06", "0.12") if low == "0" else ("0.25", "0.5")
            for d in strengths:
                bonds = {"beta": d, "bonds": "uniform", "low": low, "high": high}
                cases[f"{graph} {kind} {d}"] = Case(
                    family, size | bonds | {"spread": "0.25", "noise": "uniform"}
                )
    return cases


_TORUS = {"periodic": "true", "reference": "none"}

PRESETS = {
    "figure1": Preset(
        "MF and BP on the fully connected Gaussian model, against β.",
        "gaussian",
        {"beta": "0.1:2:20", "n": "20", "c": "1"},
    ),
    "figure2": Preset(
        "MF and BP on couplings of ±0.2, against the density c.",
        "signed",
        {"c": "0.1:1:10", "n": "20", "beta": "0.2", "theta": "0.1"},
    ),
    "sparse-beta": Preset(
        "Couplings of ±β against β, with a curve for each density.",
        "signed",
        {"beta": "0.1:1:10", "c": "0.1,0.3,0.6", "n": "20", "theta": "0.1"},
    ),
    "sparse-c": Preset(
        "Couplings of ±β against the density, with a curve for each β.",
        "signed",
        {"c": "0.1:1:10", "beta": "0.1,0.2,0.5", "n": "20", "theta": "0.1"},
    ),
    "sparse-theta": Preset(
        "Couplings of ±β against β, with a curve for each field θ.",
        "signed",
        {"beta": "0.1:1:10", "theta": "0.1,0.5,1", "n": "20", "c": "0.2"},
    ),
    "methods": Preset(
        "Six fixed-point methods on the Gaussian model, against β.",
        "gaussian",
        {"beta": "0.2:2:10", "n": "20", "c": "1"},
        methods=("mf", "tap", "bp", "bp-lr", "ec", "trw"),
        instances=50,
    ),
    "sixteen": Preset(
        "The standard comparison on 16 spins: fully connected and grid; repulsive, mixed and attractive.",
        "sixteen",
        {"update": "sequential"},  # parallel updates oscillate on the repulsive models
        methods=("mf", "bp", "trw", "ec", "kikuchi", "lcbp"),
        cases=_sixteen_spins(),
    ),
    "transition": Preset(
        "The square ferromagnet against T. MF orders at 4, BP at 2.885, and the truth at 2.269.",
        "lattice",
        # No T is at 4 or 2.885, where iterations crawl. A single start may freeze into stripes.
        {"T": "1.55:4.45:30", "side": "16", "restarts": "8", "tolerance": "1e-7", "precision": "0.1"}
        | _TORUS,
        methods=("mf", "bp", "tempering"),
        instances=4,
        observables=("abs_magnetisation", "energy", "specific_heat"),
    ),
    "binder": Preset(
        "The square ferromagnet's critical temperature, where the Binder cumulants of four sizes cross.",
        "lattice",
        {"T": "2.22:2.32:11", "side": "8,16,32,64", "precision": "0.1", **_TORUS},
        methods=("tempering",),
        instances=12,
        observables=("binder",),
    ),
    "glass": Preset(
        "The cubic ±J spin glass, whose overlap orders near T = 1.1.",
        "lattice",
        {"T": "1:2.4:8", "side": "4,6", "dimensions": "3", "bonds": "signed", "precision": "0.2", **_TORUS},
        methods=("tempering",),
        instances=64,
        observables=("overlap_binder", "overlap", "specific_heat"),
    ),
}
