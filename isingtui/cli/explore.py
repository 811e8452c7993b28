"""`explore` and `open`: starting the explorer, and ending it promptly whatever happens to the terminal."""

import os
import select
import shlex
import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from engine.errors import AmbiguityError, EngineError, SettingError
from engine.experiments.presets import PRESETS
from engine.families import FAMILIES
from engine.methods import METHODS
from engine.plugins.registry import PLUGINS
from engine.preparation import prepare, stop_preparing
from engine.progress import WORKERS
from engine.request import Request, require_source
from isingtui.cli import arguments
from isingtui.explorer import saved
from isingtui.explorer.jobs.runner import stop_all
from isingtui.explorer.session import Session
from isingtui.explorer.state import State

if TYPE_CHECKING:
    from isingtui.explorer.app import IsingApp

SAVE_SECONDS = 5.0
CRASHED = 1
"""Textual's return code after an exception."""
SWITCH_SECONDS = 0.001
"""How long a thread of Python may keep the UI waiting. The default, 5 ms a turn, makes keys lag."""

NO_TERMINAL = """\
The explorer needs a terminal (over SSH, use ssh -t). Without one, use:
  isingtui solve MODEL     compare the methods on one model
  isingtui sweep figure1   compare them over many
  isingtui count MODEL     estimate log Z
  isingtui export RUN      write a sweep's numbers or figures
  isingtui --help          list all commands"""


def run(words: list[str], workers: int | None, scheduler: str | None, commands: Iterable[str]) -> None:
    """`commands` are the names of which an unknown first word may be a misspelling."""
    source, values = arguments.split(words, arguments.DEFAULT_MODEL)
    if source.lower().endswith(".run"):
        open_run(Path(source), workers, scheduler)
    if source in PRESETS:
        raise SettingError(f"{source} is a sweep. Run isingtui sweep {source}, or press w in the explorer.")
    if source.lower() not in FAMILIES:
        require_source(source, commands, "a command, a family nor a file")
    request = Request.parse(source, values, METHODS)
    fresh = _fresh(scheduler)
    session = Session(fresh.with_model(request.source, values), workers, fresh)
    if not words:
        saved.restore(session)
    if request.from_file:
        with suppress(AmbiguityError):  # the explorer will ask
            session.remember(request, model := request.read())
            session.greeting = session.account(request, model)
    _explore(session, None)


def open_run(path: Path, workers: int | None, scheduler: str | None) -> NoReturn:
    from engine.experiments.runs import run_info

    run_info(path)
    fresh = _fresh(scheduler)
    _explore(Session(fresh, workers, fresh), path)


def _fresh(scheduler: str | None) -> State:
    """The methods of the plug-ins that the command names are ticked."""
    state = State(scheduler=scheduler)
    own = [name for (role, name), plugin in PLUGINS.items() if role == "method" and plugin.declaration.file]
    for command in ("solve", "sweep"):
        state = state.with_methods(command, [*state.methods[command], *own])
    return state


def _explore(session: Session, run: Path | None) -> NoReturn:
    WORKERS.check(session.workers)
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise EngineError(NO_TERMINAL)
    prepare(session.state.methods["solve"], session.workers, everything=True)
    os.environ.setdefault("ESCDELAY", "50")  # ms to tell Esc from the start of another key; Textual waits 100
    from isingtui.explorer.app import IsingApp

    sys.setswitchinterval(SWITCH_SECONDS)
    app = IsingApp(session, run)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, lambda *_: _leave(app, 128 + signal.SIGHUP))
        signal.signal(signal.SIGTERM, lambda *_: app.call_later(app.exit, return_code=128 + signal.SIGTERM))
        threading.Thread(target=_leave_on_hang_up, args=(app,), daemon=True).start()
    app.run()
    stop_all(SAVE_SECONDS)
    if (sweep := app.explorer.sweep.sweep) and sweep.path and not sweep.complete:
        print(f"The sweep is saved. To carry on: isingtui open {shlex.quote(str(sweep.path))}", flush=True)
    if owed := app.explorer.files.owed:
        print(f"{owed} was not written.", file=sys.stderr, flush=True)
    if app.explorer.files.exporting:
        print("Finishing the export…", flush=True)
    if failure := app.explorer.files.finish_exports():
        print(f"Error: {failure}", file=sys.stderr, flush=True)
    _leave(app, app.return_code or 0)


def _leave_on_hang_up(app: "IsingApp") -> None:
    """A terminal can vanish with no SIGHUP, and Textual would then read its end of input forever."""
    watch = select.poll()
    watch.register(sys.stdin.fileno(), select.POLLHUP)
    if any(event & (select.POLLHUP | select.POLLERR) for _, event in watch.poll()):
        _leave(app, 128 + signal.SIGHUP)


def _leave(app: "IsingApp", status: int) -> NoReturn:
    """Save what there is to save, and skip the interpreter's shutdown, which would wait for a compiler."""
    stop_all(SAVE_SECONDS)
    session = app.explorer.session
    if app.return_code == CRASHED and session.restored and not session.history.past:
        saved.forget()  # or the next start would do the same
    else:
        saved.save(session)
    app.explorer.files.finish_exports()
    stop_preparing()
    os._exit(status)
