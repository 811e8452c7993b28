"""Saving a sweep as it goes. What a snapshot counts as done is already in the file."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from engine.errors import EngineError, FileError, SizeError
from engine.experiments.execute.work import Work
from engine.experiments.records import Record
from engine.experiments.statistics import SweepTally
from engine.experiments.store import folder, stored
from engine.experiments.store.diagnosis import BusyError
from engine.experiments.store.lock import sole_writer
from engine.experiments.store.runfile import RunFile
from engine.experiments.sweep_result import Sweep, final_summary
from engine.progress import Job

SAVE_SECONDS, MAX_SAVE_SECONDS = 0.2, 2.0
KEEP_SECONDS = 3.0
"""A sweep that has no path, and is to be kept, moves to the data folder after this long."""
MAX_PENDING = 10_000
"""The records that may wait for another program to release the file, before the sweep waits too."""
HOPELESS_INSTANCES = 200
"""A sweep with no answer after this many at each point is not run to its end."""


class Recorder(ExitStack):
    """The writer of one run. Leaving it as a context releases the run's lock."""

    def __init__(self, work: Work, keep: bool) -> None:
        super().__init__()
        self.work = work
        self.tally = SweepTally(work.plan)
        self.latest: Sweep | None = None
        self._pending: list[Record] = []
        self.retries: set[tuple[int, int]] = set()
        """The points and instances that had failed when the run was resumed, and are still to be retried."""
        self._tally_is_stale = False
        self._notes: tuple[str, ...] = ()
        self._created = False
        self._next_save = 0.0
        self._keep_at = time.monotonic() + KEEP_SECONDS if keep else math.inf

    def begin(self, out: Path | None, job: Job) -> None:
        """Start a run, or take up the one at `out`. Nothing is written before every check has passed."""
        file = self._file = RunFile(out)
        if out:
            file.is_blank()  # refuses what is not a run before a lock appears beside it
            self.enter_context(sole_writer(out))
        if file.is_blank():
            stored.create(file, self.work, with_model=out is not None)
            self._created = True
        else:
            stored.require_same_run(file, self.work, job)
            self._read(job)
            for page in file.failures() if self.tally.failed.any() else ():
                job.report("reading the run")
                self.retries.update(key for key in page if key[1] in self.work.plan.numbers)
            added = self.work.plan.instances - stored.plan_in(file).instances
            if added > 0 or (added == 0 and self.retries and self.work.files):  # a file may have been mended
                file.store(stored.plan_entry(self.work))
        self._publish()

    @property
    def left(self) -> int:
        """The instances still to do."""
        return self.work.plan.total - self.tally.done + len(self.retries)

    def tasks(self) -> tuple[Iterator[int], int]:
        """The tasks that give those instances, in order and with the retries first, and their number."""
        again, unfinished = sorted({self.work.task(*key) for key in self.retries}), self.tally.unfinished
        fresh = chain.from_iterable(page.tolist() for page in unfinished())
        return chain(again, fresh), len(again) + sum(map(len, unfinished()))

    def note(self, *sentences: str) -> None:
        """Tell the user, from now on."""
        if sentences:
            self._notes += sentences
            self._publish()

    def add(self, records: list[Record], job: Job) -> None:
        """Take finished instances, and save them if it is time to."""
        if self.work.plan.scans.shape[1] > 1:  # A scan that is run again brings the points that it had, too.
            records = [one for one in records if _key(one) in self.retries or not self.tally.holds(one)]
        self._pending += records
        while len(self._pending) > MAX_PENDING and not self.save():
            self._wait_for_reader(job)
        if (start := time.monotonic()) < self._next_save:
            return
        if start > self._keep_at and self._file.path is None:
            self._keep()
        if self._pending:
            self.save()
            self._recount(job)
            if not self.retries and self.tally.done >= HOPELESS_INSTANCES * len(self.work.plan.points):
                self._require_an_answer()
            # A slow disk or a large grid is visited less often, so that it takes about a tenth of the time.
            now = time.monotonic()
            self._next_save = now + min(max(SAVE_SECONDS, 10 * (now - start)), MAX_SAVE_SECONDS)

    def save(self) -> bool:
        """Write the pending records. False if another program is reading the file, so that they must wait."""
        try:
            if again := [one for one in self._pending if self.retries and _key(one) in self.retries]:
                self._file.replace_failed(again, self.work.plan.metrics)
                self._pending = [one for one in self._pending if _key(one) not in self.retries]
                self.retries.difference_update(map(_key, again))
                self._tally_is_stale = True
            if self._pending:
                self._file.append(self._pending, self.work.plan.metrics)
                self.tally.add(self._pending)
                self._pending = []
                self._publish()
        except BusyError:
            return False
        return True

    def finish(self, job: Job) -> Sweep:
        while not self.save():
            self._wait_for_reader(job)
        self._recount(job)
        self._require_an_answer()
        summary = final_summary(self.tally, self._file, job)
        if self._file.path and not self.tally.holds_all:
            stored.keep_summary(self._file, self.work.plan, summary)
        self.latest = Sweep(self.work.plan, summary, self._file, self._notes)
        return self.latest

    def discard(self) -> None:
        """Remove a new file that holds no answer, so that the corrected command can use the same path."""
        if self._created and not self.tally.answered.any():
            self.latest = None
            if self._file.path:
                self._file.path.unlink(missing_ok=True)

    def _read(self, job: Job) -> None:
        tally, file = SweepTally(self.work.plan), RunFile(self._file.path)
        for share in stored.catch_up(tally, file):
            job.report("reading the run", share)
        self.tally, self._file = tally, file

    def _recount(self, job: Job) -> None:
        """A tally cannot take rows back, so it is made anew once the last retry is saved."""
        if self._tally_is_stale and not self.retries:
            self._tally_is_stale = False
            self._read(job)
            self._publish()

    def _require_an_answer(self) -> None:
        if not self.tally.answered.any():
            kind = EngineError if self.tally.failed.any() else SizeError
            raise kind(f"No method gave an answer. {next(iter(self.tally.failures()))}")

    def _wait_for_reader(self, job: Job) -> None:
        job.report(f"waiting for another program to let go of {self._file.path}")

    def _keep(self) -> None:
        """Move the run to the data folder. If that cannot be done, the sweep says so and goes on."""
        self._keep_at = math.inf
        try:
            path = folder.new_path(self.work.plan)
            with ExitStack() as undo:
                self.enter_context(sole_writer(path))
                undo.callback(path.unlink, missing_ok=True)
                self._file.store(stored.model_entry(self.work))
                self._file = self._file.copy_to(path)
                undo.pop_all()
        except (OSError, FileError) as error:
            self.note(f"This sweep is not being saved. Give it a path with --out. {error}")
        self._publish()

    def _publish(self) -> None:
        self.latest = Sweep(self.work.plan, self.tally.summary(), self._file, self._notes)


def _key(record: Record) -> tuple[int, int]:
    return record.point, record.instance
