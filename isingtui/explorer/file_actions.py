"""The explorer's dealings with files, off the UI thread: opening a model or a run, and exporting."""

import re
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import AmbiguityError, EngineError
from engine.experiments.plan import Plan
from engine.model import IsingModel
from engine.progress import Job
from engine.request import Request
from engine.settings import parse_assignments
from isingtui.explorer.dialogs.export import ExportDialog, Order
from isingtui.explorer.dialogs.question import QuestionDialog
from isingtui.explorer.jobs.runner import Runner
from isingtui.reports.export import Offer, export

if TYPE_CHECKING:
    from isingtui.explorer.screen import Explorer

Then = Callable[[], object]
"""What is left to do on the UI thread."""


class Errands:
    def __init__(self, screen: "Explorer") -> None:
        self._screen = screen
        self.runner: Runner[Then] = Runner(screen.call_later, self._proceed, self._end)
        self._exports = ThreadPoolExecutor(1, thread_name_prefix="export")  # in turn, and never cancelled
        self.last_export: Future[None] | None = None

    def pick_file(self) -> None:
        from isingtui.explorer.dialogs.picker import Picker

        self._screen.app.push_screen(Picker(), lambda path: self.open(path) if path else None)

    def open(self, path: Path) -> None:
        here = Path.cwd()
        source = str(path.relative_to(here) if path.is_relative_to(here) else path)
        if path.suffix.lower() == ".run":
            self.open_run(path)
        else:
            self.open_model(source if Request.parse(source, {}).from_file else f"./{source}", {})

    def open_model(self, source: str, values: Mapping[str, object]) -> None:
        """Read a file, asking where it is ambiguous. If that fails, the model on screen stays."""
        screen = self._screen

        def read(_: Job) -> Then:
            try:
                request = Request.parse(source, values)
                model = request.read()
            except AmbiguityError as error:
                return partial(self.ask, error, source, values)
            screen.session.remember(request, model)
            return partial(screen.show_model, source, values, f"Read {request.name}: {model.origin}")

        self._start(f"Reading {source}", read)

    def ask(self, error: AmbiguityError, source: str, values: Mapping[str, object]) -> None:
        def answered(answer: str | None) -> None:
            if answer:
                self.open_model(source, {**values, **parse_assignments(re.split(r" (?=\w+=)", answer))})

        dialog = QuestionDialog("How should this file be read?", error.question, error.choices)
        self._screen.app.push_screen(dialog, answered)

    def pick_run(self) -> None:
        def listing(_: Job) -> Then:
            from engine.experiments.runs import recent_runs
            from isingtui.explorer.dialogs.runs import RunsDialog

            runs, push = recent_runs(), self._screen.app.push_screen
            return lambda: push(RunsDialog(runs), lambda pick: self.open_run(*pick) if pick else None)

        self._start("", listing)

    def open_run(self, path: Path, resume: bool = False) -> None:
        def read(_: Job) -> Then:
            from engine.experiments.runs import run_info, stored_model

            plan, stored = run_info(path).plan, stored_model(path)
            changed = stored is not None and not _file_holds(plan, stored)
            return partial(self._screen.show_run, plan, stored, changed, path, resume)

        self._start(f"Reading {path}", read)

    def export(self, offers: list[Offer]) -> None:
        screen = self._screen

        def write(order: Order) -> None:
            export(order.offer.report, order.path, order.offer.table)

        def written(order: Order, writing: Future[None]) -> None:
            outcome = writing.exception() or f"Wrote {order.path.absolute()}"
            screen.call_later(screen.flash, outcome)

        def ordered(order: Order | None) -> None:
            if order:
                screen.flash(f"Writing {order.path}…")
                self.last_export = self._exports.submit(write, order)
                self.last_export.add_done_callback(partial(written, order))

        screen.app.push_screen(ExportDialog(offers), ordered)

    @property
    def exporting(self) -> bool:
        return self.last_export is not None and not self.last_export.done()

    def finish_exports(self) -> BaseException | None:
        """Wait for what is still being written, and return the last one's failure."""
        return self.last_export.exception() if self.last_export and self.exporting else None

    def _start(self, doing: str, work: Callable[[Job], Then]) -> None:
        self._screen.flash(doing and f"{doing}…")
        self.runner.start(lambda job, publish: publish(work(job)), self._screen.session.workers)

    def _proceed(self, then: Then) -> None:
        self._screen.flash("")
        then()

    def _end(self, failure: Exception | None) -> None:
        if failure:
            self._screen.flash(failure)


def _file_holds(plan: Plan, model: IsingModel) -> bool:
    from engine.experiments.records import model_hash

    with suppress(EngineError):
        return model_hash(plan.request(plan.points[0], 0).read()) == model_hash(model)
    return False
