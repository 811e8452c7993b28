"""The explorer's dealings with files, off the UI thread: opening a model or a run, and exporting.

Other work that a key asks for once, and that Esc stops, is run in the same way, as an errand.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

from textual.screen import Screen

from engine.errors import AmbiguityError, EngineError, ObservationsError
from engine.experiments.plan import SweepPlan
from engine.formats.settings import Reading
from engine.model import IsingModel
from engine.progress import Job, Progress
from engine.request import Request
from engine.settings import parse_assignments
from isingtui.explorer.dialogs.export import ExportChoice, ExportDialog
from isingtui.explorer.dialogs.picker import Picker
from isingtui.explorer.dialogs.question import QuestionDialog
from isingtui.explorer.jobs.runner import Runner, Then, abandonable
from isingtui.explorer.session import Session
from isingtui.reports.export import Offer, export
from isingtui.tables import meter

QUIT_AGAIN = "Quit again to abandon it"


class FileActions:
    def __init__(
        self,
        screen: Screen[Any],
        session: Session,
        flash: Callable[[str | BaseException], None],
        show_model: Callable[[], None],
        show_run: Callable[[SweepPlan, IsingModel | None, bool, Path, bool], object],
        show_table: Callable[[str], Any],
    ) -> None:
        self._screen, self._session, self._flash = screen, session, flash
        self._show_model, self._show_run, self._show_table = show_model, show_run, show_table
        self.errand = ""
        """What is being done, such as `Reading votes.csv`."""
        self.progress = ""
        """How far the errand has come, if it says."""
        self.owed: Path | None = None
        """The file in which the errand ends, until it is written. No other errand takes its place."""
        self.runner: Runner[Then] = Runner(screen.call_later, call, self._end)
        self._exports = ThreadPoolExecutor(1, thread_name_prefix="export")  # in turn, and never cancelled
        self.last_export: Future[None] | None = None

    def pick_file(self) -> None:
        picker = Picker(self._session, "Open a model or a run", runs=True)
        self._screen.app.push_screen(picker, lambda path: self.open(path) if path else None)

    def open(self, path: Path, said: str = "") -> None:
        """`said` replaces the account of how a model's file was read."""
        source = str(path)
        if path.suffix.lower() == ".run":
            self.open_run(path)
        else:
            self.open_model(source if Request.parse(source, {}).from_file else f"./{source}", {}, said)

    def open_model(self, source: str, values: Mapping[str, object], said: str = "") -> None:
        """Read a file, asking where it is ambiguous. If that fails, the model on screen stays."""

        def read() -> Then:
            try:
                request = Request.parse(source, values)
                return partial(adopt, request, request.read())
            except AmbiguityError as error:
                return partial(self.ask, error, source, values)
            except ObservationsError as error:
                return partial(self._offer_fit, error, source)

        def adopt(request: Request, model: IsingModel) -> None:
            self._session.remember(request, model)
            self._session.state = self._session.state.with_model(source, values, whole=False)
            self._show_model()
            self._flash(said or self._session.account(request, model))

        self._read(read, source)

    def ask(self, error: AmbiguityError, source: str, values: Mapping[str, object]) -> None:
        def answered(answer: str | None) -> None:
            if answer:
                self.open_model(source, {**values, **_settings_in(answer)})
            else:
                self._announce("")

        self._announce(f"Reading {Path(source).name}")
        dialog = QuestionDialog("How should this file be read?", error.question, error.choices)
        self._screen.app.push_screen(dialog, answered)

    def _offer_fit(self, error: ObservationsError, source: str) -> None:
        choices = {"Fit": "take its rows as observations"}
        dialog = QuestionDialog("This file does not read as a model", str(error), choices)
        self._screen.app.push_screen(dialog, lambda answer: self._show_table(source) if answer else None)

    def start(self, errand: str, work: Callable[[Job], Then], writes: Path | None = None) -> None:
        def run(job: Job, publish: Callable[[Then], None]) -> None:
            heard = job.part(on_progress=lambda progress: publish(partial(self._advance, progress)))
            publish(partial(self._proceed, work(heard)))

        if self.owed:
            self._announce(f"{self.owed.name} is not written yet. Ask again when it is")
            return
        self.owed, self.runner.saves = writes, bool(writes)
        self._announce(errand)
        self.runner.start(run, self._session.workers)

    def stop(self) -> None:
        self.runner.forget()
        errand, owed, self.errand, self.owed = self.errand, self.owed, "", None
        self._flash(
            f"Stopped. {owed.name} is not written." if owed else f"Stopped {errand[0].lower()}{errand[1:]}."
        )

    def may_quit(self) -> bool:
        """Quitting would abandon the file that is owed, so it has to be asked for twice."""
        if not self.owed or self.errand.endswith(QUIT_AGAIN):
            return True
        self._announce(f"{self.owed.name} is not written yet. {QUIT_AGAIN}")
        return False

    def pick_run(self) -> None:
        def listing() -> Then:
            from engine.experiments.runs import recent_runs
            from isingtui.explorer.dialogs.runs import RunsDialog

            runs, push = recent_runs(), self._screen.app.push_screen
            return lambda: push(RunsDialog(runs), lambda pick: self.open_run(*pick) if pick else None)

        self._read(listing, "the list of runs")

    def open_run(self, path: Path, resume: bool = False) -> None:
        def read() -> Then:
            from engine.experiments.runs import run_info, stored_model

            plan, stored = run_info(path).plan, stored_model(path)
            changed = stored is not None and not _file_holds(plan, stored)
            return partial(self._show_run, plan, stored, changed, path, resume)

        self._read(read, path.name)

    def export(self, offers: list[Offer]) -> None:
        def write(choice: ExportChoice) -> None:
            export(choice.offer.report, choice.path, choice.offer.table)

        def written(choice: ExportChoice, writing: Future[None]) -> None:
            outcome = writing.exception() or f"Wrote {choice.path.absolute()}"
            self._screen.call_later(self._flash, outcome)

        def search(write: Callable[[Path, Job], str], path: Path, job: Job) -> Then:
            said = f"Wrote {path}: {write(path, job)}"
            self.owed = None if self.owed is path else self.owed
            return partial(self._flash, said)

        def chosen(choice: ExportChoice | None) -> None:
            if choice and (find := choice.offer.write):
                path = choice.path.absolute()
                self.start(f"Finding the states for {path.name}", partial(search, find, path), writes=path)
            elif choice:
                self._flash(f"Writing {choice.path}…")
                self.last_export = self._exports.submit(write, choice)
                self.last_export.add_done_callback(partial(written, choice))

        self._screen.app.push_screen(ExportDialog(offers), chosen)

    @property
    def exporting(self) -> bool:
        return self.last_export is not None and not self.last_export.done()

    def finish_exports(self) -> BaseException | None:
        """Wait for what is still being written, and return the last one's failure."""
        return self.last_export.exception() if self.last_export and self.exporting else None

    def _read(self, work: Callable[[], Then], source: str) -> None:
        self.start(f"Reading {Path(source).name}", partial(abandonable, work))

    def _announce(self, errand: str) -> None:
        self.errand, self.progress = errand, ""
        self._flash("")

    def _advance(self, progress: Progress) -> None:
        self.progress = progress.stage + (
            "" if progress.fraction is None else f" {meter(progress.fraction, 7)}"
        )
        self._flash("")

    def _proceed(self, then: Then) -> None:
        self._announce("")
        then()

    def _end(self, failure: Exception | None) -> None:
        if failure:
            self.errand, self.owed = "", None
            self._flash(failure)


def _settings_in(answer: str) -> dict[str, str]:
    """An answer is either picks from choices, with spaces between, or one free text such as a path."""
    first = Reading.declared()[answer.partition("=")[0]]
    return parse_assignments(answer.split() if first.choices else [answer])


def _file_holds(plan: SweepPlan, model: IsingModel) -> bool:
    from engine.experiments.records import model_hash

    with suppress(EngineError):
        return model_hash(plan.request(plan.points[0], 0).read()) == model_hash(model)
    return False
