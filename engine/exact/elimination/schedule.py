"""Running the two passes of elimination in slices, with threads sharing each large bucket."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engine.exact.elimination.buckets import BucketTree
from engine.exact.elimination.passes import Tables, backward, forward
from engine.exact.elimination.storage import REPLAY_SHARE, Storage
from engine.model import IsingModel
from engine.progress import Job
from engine.runtime.arrays import Floats

SLICE_WORK = 2e8
"""20 ms, at `SECONDS_PER_OPERATION`."""
SHARED_WIDTH = 17
"""From this width on, a bucket is long enough for threads to gain by sharing it."""


class Slice(NamedTuple):
    """A run of small buckets, or one large bucket in several parts."""

    first: int
    stop: int
    parts: int
    work: float


@dataclass(frozen=True)
class Schedule:
    """The passes over one graph, for any fields and weights."""

    tree: BucketTree
    storage: Storage

    @cached_property
    def segments(self) -> list[list[Slice]]:
        return [_slices(self.tree, *ends) for ends in pairwise(self.storage.segment_starts.tolist())]

    def run(self, model: IsingModel, job: Job, advance: Callable[[float], None]) -> tuple[float, Floats]:
        """log Z, and ⟨x_i⟩ for each spin then ⟨x_i x_j⟩ for each edge. `advance` hears of work done."""
        buckets, storage = self.tree.buckets, self.storage
        tables = Tables(
            terms=np.concatenate([model.fields, model.weights])[buckets.term_source],
            messages=np.empty(storage.messages),
            message_at=storage.message_at,
            conditional_means=np.empty(storage.conditional_means),
            conditional_at=storage.conditional_at,
            constants=np.empty(model.n),
            moments=np.zeros(len(buckets.term_source)),
        )

        def share(work: Callable[[int], None], parts: int) -> None:
            def take_turns(thread: int) -> None:
                for part in range(thread, parts, job.workers):
                    job.check()
                    work(part)

            others = [pool.submit(take_turns, thread) for thread in range(1, min(job.workers, parts))]
            take_turns(0)
            for other in others:
                other.result()

        def go_forward(piece: Slice, protected: int) -> None:
            first, stop, parts, work = piece
            share(lambda part: forward(buckets, tables, first, stop, part, parts, protected), parts)
            advance(REPLAY_SHARE * work)

        def go_backward(piece: Slice) -> None:
            first, stop, parts, work = piece
            moments = tables.moments[buckets.term_starts[first] : buckets.term_starts[stop]]
            # Within a run, pendant buckets read their parents' means, so those go straight to their place.
            sums = moments[None] if parts == 1 else np.zeros((parts, len(moments)))
            share(lambda part: backward(buckets, tables, first, stop, part, parts, sums[part]), parts)
            moments[:] = sums.sum(axis=0)
            advance((1 - REPLAY_SHARE) * work)

        # Not `job.map`, which would start new threads for each of hundreds of buckets.
        with ThreadPoolExecutor(job.workers, thread_name_prefix="engine") as pool:
            for segment in self.segments:
                for piece in segment:
                    go_forward(piece, protected=0)
            log_z = float(tables.constants.sum())
            for segment in reversed(self.segments):
                if segment is not self.segments[-1]:
                    for piece in segment:
                        go_forward(piece, protected=storage.checkpoints)
                for piece in reversed(segment):
                    go_backward(piece)
        moments = np.empty(len(tables.moments))
        moments[buckets.term_source] = tables.moments
        return log_z, moments


def _slices(tree: BucketTree, first: int, stop: int) -> list[Slice]:
    """The cuts depend on the graph alone, so sums round alike for any number of workers."""
    work = tree.work[first:stop]
    large = tree.buckets.width[first:stop] >= SHARED_WIDTH
    opens = large | np.roll(large, 1) | (np.diff(np.cumsum(work) // SLICE_WORK, prepend=-1) > 0)
    slices = []
    for start, end in pairwise([*np.flatnonzero(opens).tolist(), stop - first]):
        width = int(tree.buckets.width[first + start])
        parts = 2 << (width - SHARED_WIDTH) // 2 if large[start] else 1
        slices.append(Slice(first + start, first + end, parts, float(work[start:end].sum())))
    return slices
