"""Calling a plug-in's function, and checking what it returns."""

import math
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import CancelledError, PluginError, SettingError, SizeError
from engine.model import IsingModel
from engine.plugins.declaration import Declaration, Drawn, Function
from engine.progress import Cost, Job
from engine.result import Estimate, Result, Stage
from engine.runtime.streams import model_stream, solver_stream
from engine.settings import Settings

GUESSED_SECONDS = 0.02
"""A function has no forecast. At this one, the explorer runs it beside the others, and it holds up none."""
ROUNDING = 1e-6
"""How far past ±1 a mean may lie, as one computed in single precision can."""


@dataclass(frozen=True)
class Plugin:
    """A method's implementation, or a family's."""

    declaration: Declaration
    function: Function | None = None
    """None where only a run file has told of it."""

    def require_function(self) -> Function:
        if self.function is None:
            own = self.declaration
            raise PluginError(
                f"The plug-in {own.name} is not loaded. Give its file with --plugin, "
                f"or call engine.register_{own.role}."
            )
        return self.function

    def cost(self, model: IsingModel, settings: Settings) -> Cost:
        return Cost(GUESSED_SECONDS)

    def solve(self, model: IsingModel, settings: Any, job: Job, *wanted: object) -> Result:
        own = self.declaration
        if job.init is not None and "init" not in own.supplied:
            raise SettingError(f"{own.name} takes no init. Give its function that parameter.", "init")
        rng = solver_stream(settings) if "rng" in own.supplied else None
        result = self._call(model, settings, {"rng": rng, "init": job.init})
        try:
            return _checked(result, model)
        except (TypeError, ValueError) as error:
            raise PluginError(f"The plug-in {own.name} returned {error}.") from None

    def draw(self, settings: Drawn) -> IsingModel:
        own = self.declaration
        model = self._call(model_stream(settings.seed, settings.instance), settings, {})
        if not isinstance(model, IsingModel):
            raise PluginError(f"The plug-in {own.name} returned {type(model).__name__}, not an IsingModel.")
        scales_itself = any(parameter.name.lower() == "beta" for parameter in own.parameters)
        return model if scales_itself or settings.beta == 1 else model.scaled(settings.beta)

    def _call(self, first: object, settings: Settings, extras: Mapping[str, object]) -> object:
        own, function = self.declaration, self.require_function()
        values = {**settings.values(), **extras}
        keywords = {
            one.name: value for one in own.parameters if (value := values[one.name.lower()]) is not None
        }
        keywords |= {name: values.get(name) for name in own.supplied}
        try:
            return function(first, **keywords)
        except (SizeError, CancelledError):
            raise
        except (Exception, SystemExit) as error:
            file = getattr(getattr(function, "__code__", None), "co_filename", "")
            raise PluginError(f"The plug-in {own.name} {failure(error, file)}") from error


def failure(error: BaseException, file: str) -> str:
    """What was raised, and at which line of the user's file."""
    lines = [
        line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file
    ]
    home = f" of {Path(file).name}" if Path(file).is_file() else ""  # a notebook's cell has a made-up name
    place = f" at line {lines[-1]}{home}" if lines else ""
    return f"raised {type(error).__name__}{place}: {str(error).rstrip('.') or 'no reason given'}."


def _checked(result: object, model: IsingModel) -> Result:
    """A copy in the engine's own types. What is raised here completes "It returned …"."""
    if not isinstance(result, Result):
        raise TypeError(f"{type(result).__name__}, not an engine.Result")
    n, m = model.n, model.edges.size
    shapes = {
        **dict.fromkeys(("log_z", "log_z_stderr", "work", "iterations", "converged"), ()),
        **dict.fromkeys(("means", "means_stderr"), (n,)),
        **dict.fromkeys(("correlations", "correlations_stderr"), (n, n)),
        **dict.fromkeys(("edge_values", "edge_stderr"), (m,)),
        "log_z_interval": (2,),
        "residuals": (np.size(result.residuals),),  # type: ignore[arg-type]
    }
    own = {name: _numbers(name, getattr(result, name), shape) for name, shape in shapes.items()}
    if own["edge_values"] is None and own["correlations"] is not None:
        own["edge_values"] = model.edges.entries(own["correlations"])
    if all(own[name] is None for name in ("log_z", "means", "edge_values")):
        raise ValueError("no log_z, means or correlations")
    if own["means"] is not None and np.abs(own["means"]).max() > 1 + ROUNDING:
        raise ValueError("means outside −1 to 1")
    if result.bound not in (None, "lower", "upper"):
        raise ValueError(f'the bound {result.bound!r}, not "lower" or "upper"')
    for name, kind in (("iterations", int), ("converged", bool), ("log_z_interval", tuple)):
        own[name] = None if own[name] is None else kind(own[name])
    try:
        return replace(
            Result(**own),
            algorithm=result.algorithm and str(result.algorithm),
            bound=result.bound,
            history=tuple(Estimate(*map(float, entry)) for entry in result.history),
            stages=tuple(Stage(*map(float, entry)) for entry in result.stages),
            diagnostics={str(name): float(value) for name, value in dict(result.diagnostics).items()},
            notes=(result.notes,) if isinstance(result.notes, str) else tuple(map(str, result.notes)),
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"diagnostics, notes or a history that cannot be read ({error})") from None


def _numbers(name: str, given: Any, shape: tuple[int, ...]) -> Any:
    if given is None:
        return None
    if (array := np.asarray(given)).dtype.kind not in "biuf":
        raise TypeError(f"{name} of type {type(given).__name__}, not real numbers")
    if array.shape != shape:
        raise ValueError(f"{name} of shape {array.shape}, not {shape}")
    if not (np.isfinite(array).all() if shape else math.isfinite(array)):
        raise ValueError(f"NaN or infinity in {name}")
    return array.astype(np.float64) if shape else float(array)
