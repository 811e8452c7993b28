"""What the explorer's views share: the present state, and the models that have been read from files."""

from collections.abc import Mapping

from engine.families import FAMILIES
from engine.model import IsingModel
from engine.request import Request
from engine.settings import Settings, Value, spell
from isingtui.explorer.state import State


class Session:
    def __init__(
        self, source: str = "gaussian", workers: int | None = None, scheduler: str | None = None
    ) -> None:
        self.state = State(source, scheduler=scheduler)
        self.workers = workers
        self.copies: dict[str, str] = {}
        """For a file that has changed or gone, the run whose copy of its model is in use."""
        self._read: dict[str, tuple[Settings, IsingModel]] = {}

    @property
    def source(self) -> str:
        return self.state.source

    @property
    def sources(self) -> tuple[str, ...]:
        """The families, and the files that have been opened."""
        return tuple(dict.fromkeys([*FAMILIES, *self._read, self.source]))

    def text(self, name: str, default: Value) -> str:
        """A setting as it would be typed."""
        return spell(self.state.value(name, default))

    def set(self, name: str, given: object) -> None:
        self.state = self.state.with_value(name, given)

    def adopt(self, source: str, values: Mapping[str, object], whole: bool = True) -> None:
        self.state = self.state.with_model(source, values, whole)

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
