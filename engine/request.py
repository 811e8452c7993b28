"""A model, some methods and their settings, as named in one namespace.

The command line, the explorer and sweeps all say what to compute this way.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from engine.clamps import CLAMP_HELP, with_clamps
from engine.errors import FileError, SettingError, suggestion
from engine.families import FAMILIES
from engine.formats.settings import Reading
from engine.methods import METHODS, method_named
from engine.model import IsingModel
from engine.settings import About, MethodSettings, Setting, Settings, Value

REFERENCES = {"auto": ("exact", "annealed"), "exact": ("exact",), "annealed": ("annealed",), "none": ()}
"""For each value of `reference`, the methods to try in turn."""


class Shared(Settings, frozen=True):
    """Settings that belong to no one family or method."""

    clamp: Annotated[str, About(CLAMP_HELP)] = ""
    reference: Annotated[
        Literal["auto", "exact", "annealed", "none"], About("What errors are measured against.")
    ] = "auto"


@dataclass(frozen=True)
class Request:
    source: str
    """A family's name, or a file's path."""
    model: Settings
    shared: Shared
    methods: tuple[str, ...]
    solvers: Mapping[str, MethodSettings]
    """The settings of each method, and of each that may serve as the reference."""

    @classmethod
    def parse(
        cls,
        source: str,
        values: Mapping[str, object],
        methods: Iterable[str] = (),
        also: type[Settings] = Settings,
    ) -> "Request":
        """Give each value to everything that declares it; `bp.smoothing` goes to one method alone.

        `also` declares further settings that the caller reads for itself.
        """
        source = source.lower() if source.lower() in FAMILIES else source
        chosen = tuple(dict.fromkeys(method_named(name).name for name in methods))
        shared = Shared.parse(_share(Shared, values), "isingtui")
        running = dict.fromkeys([*chosen, *(REFERENCES[shared.reference] if chosen else ())])
        usable = {**usable_settings(source, running), **also.declared()}
        for name in values:
            if name not in usable:
                raise SettingError(_unused(name, source, usable), name)
        group = model_settings(source)
        solvers = {
            name: METHODS[name].settings.parse(_share(METHODS[name].settings, values, name), name)
            for name in running
        }
        return cls(source, group.parse(_share(group, values), source), shared, chosen, solvers)

    def solver_value(self, name: str) -> Value:
        """A setting's value in the first method that has it, or None."""
        return next((own.values()[name] for own in self.solvers.values() if name in own.declared()), None)

    @property
    def name(self) -> str:
        """The family, or the file's name without its folder."""
        return Path(self.source).name

    @property
    def beta(self) -> float:
        return float(self.model.values()["beta"] or 0)

    def at(self, beta: float) -> "Request":
        """The same request at another inverse temperature."""
        return replace(self, model=self.model.replace(beta=beta))

    @property
    def from_file(self) -> bool:
        return self.source not in FAMILIES

    def read(self) -> IsingModel:
        """The file's model as written: at beta=1, and without `clamp`."""
        from engine.formats.files import load

        if not Path(self.source).expanduser().exists():
            advice = suggestion(self.source, FAMILIES)
            raise FileError(f"{self.source} is neither a file nor a family. {advice}")
        return load(self.source, **self.model.replace(beta=1.0).changed())

    def build(self, read: IsingModel | None = None) -> IsingModel:
        """The model. Passing what `read` gave earlier saves reading the file again."""
        if isinstance(self.model, Reading):
            model = read or self.read()
            model = model if self.model.beta == 1 else model.scaled(self.model.beta)
        else:
            model = FAMILIES[self.source].draw(self.model)
        return with_clamps(model, self.shared.clamp)

    def assignments(self) -> dict[str, Value]:
        """The fewest `name=value` pairs from which `parse` rebuilds this request."""
        plain = self.model.changed() | self.shared.changed()
        single: dict[str, Value] = {}
        own = {method: settings.values() for method, settings in self.solvers.items()}
        for method, settings in self.solvers.items():
            for name, value in settings.values().items():
                if value == plain.get(name, settings.declared()[name].default):
                    continue
                groups = [self.model.values(), *own.values()]
                if all(group.get(name, value) == value for group in groups):
                    plain[name] = value
                else:
                    single[f"{method}.{name}"] = value
        return plain | single


def model_settings(source: str) -> type[Settings]:
    return FAMILIES[source].settings if source in FAMILIES else Reading


def usable_settings(source: str, methods: Iterable[str]) -> dict[str, Setting]:
    """Every name that a request with this source and these methods accepts."""
    usable = {**model_settings(source).declared(), **Shared.declared()}
    for method in methods:
        for name, setting in METHODS[method].settings.declared().items():
            usable.setdefault(name, setting)
            usable[f"{method}.{name}"] = setting
    return usable


def _share(group: type[Settings], values: Mapping[str, object], method: str = "") -> dict[str, object]:
    declared = group.declared()
    share = {name: values[name] for name in declared if name in values}
    return share | {name: values[key] for name in declared if (key := f"{method}.{name}") in values}


def _unused(name: str, source: str, usable: Mapping[str, Setting]) -> str:
    method, _, plain = name.rpartition(".")
    owners = [row.name for row in METHODS.values() if plain in row.settings.declared()]
    if method in owners or (owners and not method):
        return (
            f"Nothing here uses {name}. Add {method or ' or '.join(owners[:4])} to the methods, or drop it."
        )
    families = [family for family, row in FAMILIES.items() if name in row.settings.declared()]
    if families or name in Reading.declared():
        return (
            f"Nothing here uses {name}, which is a setting of {', '.join(families) or 'model files'}. "
            f"{source} takes: {', '.join(model_settings(source).declared())}."
        )
    known = [key for key in usable if ("." in key) == bool(method)]
    return f"There is no setting {name!r}. {suggestion(name, known or usable)}"
