"""What the explorer's views share: the state with its history, and the models read from files."""

from collections import defaultdict
from pathlib import Path
from threading import Lock

from engine.families import FAMILIES
from engine.model import IsingModel
from engine.plugins.registry import absent
from engine.progress import Job
from engine.request import Request
from engine.settings import Settings
from isingtui.explorer.history import History
from isingtui.explorer.jobs.runner import abandonable
from isingtui.explorer.state import State


class Session:
    def __init__(self, state: State, workers: int | None = None, fresh: State | None = None) -> None:
        self.history, self.workers = History(state), workers
        self.fresh = fresh or State()
        """What a reset goes back to."""
        self.view = ""
        """The title of the view in front, or of the one to open on."""
        self.folder = Path(state.source).parent
        """Where a file was last picked."""
        self.restored = False
        self.greeting = ""
        """What the line under the view says at first."""
        self.copies: dict[str, str] = {}
        """For a file that has changed or gone, the run whose copy of its model is in use."""
        self._read: dict[str, tuple[Settings, IsingModel]] = {}
        self._turns: dict[str, Lock] = defaultdict(Lock)

    @property
    def state(self) -> State:
        """Whatever is assigned to it can be undone."""
        return self.history.present

    @state.setter
    def state(self, state: State) -> None:
        self.history.record(state)

    @property
    def sources(self) -> tuple[str, ...]:
        """The families, and the files that have been opened."""
        families = (name for name in FAMILIES if not absent("family", name))
        files = (source for source in (*self.state.models, *self._read) if source not in FAMILIES)
        return tuple(dict.fromkeys([*families, *files, self.state.source]))

    @property
    def read_model(self) -> IsingModel | None:
        """What the present file held when it was last read."""
        return self._read.get(self.state.source, (None, None))[1]

    def title(self, request: Request) -> str:
        run = self.copies.get(request.source)
        return f"{request.name} as in {run}" if run else request.name

    @staticmethod
    def account(request: Request, read: IsingModel) -> str:
        """How a file was read."""
        return f"Read {request.name}: {read.origin}"

    def remember(self, request: Request, read: IsingModel, copy_in: str = "") -> None:
        """Keep what a file held, so that a change of β or of a clamp does not read it again."""
        self.copies[request.source] = copy_in
        self._read[request.source] = (_reading(request), read)

    def read(self, request: Request, job: Job) -> IsingModel | None:
        """The model in the request's file, or None for a family. Call it off the UI thread."""

        def read_in_turn() -> IsingModel:
            with self._turns[request.source]:  # a reading that was abandoned may be the one that is wanted
                job.check()
                self.remember(request, model := self._held(request) or request.read())
            return model

        return (self._held(request) or abandonable(read_in_turn, job)) if request.from_file else None

    def _held(self, request: Request) -> IsingModel | None:
        reading, model = self._read.get(request.source, (None, None))
        return model if reading == _reading(request) else None


def _reading(request: Request) -> Settings:
    """The settings that bear on how the file is read."""
    return request.model.replace(beta=1.0)
