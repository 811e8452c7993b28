"""What the explorer's views share: one model, and the solvers' settings, all as text that was typed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from engine.families import FAMILIES
from engine.methods import METHODS
from engine.model import IsingModel
from engine.request import REFERENCES, Request, Shared, model_settings, usable_settings
from engine.settings import SeededSettings, Setting, Settings, Value, spell


class Session:
    def __init__(
        self, source: str = "gaussian", workers: int | None = None, scheduler: str | None = None
    ) -> None:
        self.source = source
        self.workers = workers
        self.scheduler = scheduler
        self._of_model: dict[str, dict[str, str]] = defaultdict(dict)
        """Each source keeps its own values, since each has its own defaults."""
        self._of_solvers: dict[str, str] = {}
        self.copies: dict[str, str] = {}
        """For a file that has changed or gone, the run whose copy of its model is in use."""
        self._read: dict[str, tuple[Settings, IsingModel]] = {}

    @property
    def sources(self) -> tuple[str, ...]:
        """The families, and the files that have been opened."""
        return tuple(dict.fromkeys([*FAMILIES, *self._read, self.source]))

    def model_settings(self) -> dict[str, Setting]:
        return {**model_settings(self.source).declared(), "clamp": Shared.declared()["clamp"]}

    def text(self, name: str, default: Value) -> str:
        values = self._home(name)
        return values.get(
            name, values.get(name.rpartition(".")[2], "" if default is None else spell(default))
        )

    def set(self, name: str, text: str) -> None:
        self._home(name)[name] = text

    def adopt(self, source: str, values: Mapping[str, Value], whole: bool = True) -> None:
        """Switch to a model with these settings. If `whole`, all others go back to their defaults."""
        self.source = source
        self._of_model[source].clear()
        if whole:
            self._of_solvers.clear()
        for name, value in values.items():
            self.set(name, spell(value))

    def values(self, methods: Iterable[str]) -> dict[str, str]:
        """The settings that apply to this model under these methods."""
        chosen = list(methods)
        references = REFERENCES[self._of_solvers.get("reference", "auto")] if chosen else ()
        usable, own = usable_settings(self.source, [*chosen, *references]), self.model_settings()
        solvers = {
            name: text for name, text in self._of_solvers.items() if name in usable and name not in own
        }
        return self._of_model[self.source] | solvers

    def request(self, methods: Iterable[str] = ()) -> Request:
        chosen = list(methods)
        return Request.parse(self.source, self.values(chosen), chosen)

    def solver_settings(self, methods: Collection[str]) -> dict[str, Setting]:
        """The settings that these methods show in a form. One with differing defaults appears per method."""
        hidden = ("correlations", "edge_correlations", "stability", "seed", "instance", "solver_seed")
        owners: dict[str, dict[str, Setting]] = defaultdict(dict)
        for method in sorted(methods, key=lambda name: METHODS[name].kind != "fixed point"):
            for name, setting in METHODS[method].settings.declared().items():
                if name not in hidden:
                    owners[name][f"{method}.{name}"] = setting
        shown: dict[str, Setting] = {}
        for name, single in sorted(
            owners.items(), key=lambda pair: not next(iter(pair[1].values())).about.symbol
        ):
            first = next(iter(single.values()))
            if any(setting.default != first.default for setting in single.values()):
                shown |= single
            else:
                shown |= {name: first} | {key: s for key, s in single.items() if key in self._of_solvers}
        if any(issubclass(METHODS[method].settings, SeededSettings) for method in methods):
            shown["solver_seed"] = SeededSettings.declared()["solver_seed"]
        return shown | {"reference": Shared.declared()["reference"]}

    def title(self, request: Request) -> str:
        run = self.copies.get(request.source)
        return f"{request.name} as in {run}" if run else request.name

    def remember(self, request: Request, read: IsingModel, copy_in: str = "") -> None:
        """Keep what a file held, so that a change of β or of a clamp does not read it again."""
        self.copies[request.source] = copy_in
        self._read[request.source] = (request.model.replace(beta=1.0), read)

    def read(self, request: Request) -> IsingModel | None:
        """The model in the request's file, or None for a family. Call it off the UI thread."""
        if not request.from_file:
            return None
        reading, _ = self._read.get(request.source, (None, None))
        if reading != request.model.replace(beta=1.0):
            self.remember(request, request.read())
        return self._read[request.source][1]

    def _home(self, name: str) -> dict[str, str]:
        return self._of_model[self.source] if name in self.model_settings() else self._of_solvers
