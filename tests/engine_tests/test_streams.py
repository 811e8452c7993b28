import pickle

import numpy as np

from engine.runtime.streams import model_stream, solver_stream
from engine.settings import SeededSettings


def test_streams_and_their_children_are_those_of_a_seed_sequence():
    for _ in range(2):  # the second time from the cache
        for key, rng in {
            (0, 3): model_stream(7, 3),
            (1, 0, 5): solver_stream(SeededSettings(seed=7), 5),
        }.items():
            plain = np.random.default_rng(np.random.SeedSequence(7, spawn_key=key))
            ours, theirs = ([one, *one.spawn(2), *one.spawn(1)] for one in (rng, plain))
            assert [one.random() for one in ours] == [one.random() for one in theirs]
            assert pickle.loads(pickle.dumps(rng)).spawn(1)[0].random() == plain.spawn(1)[0].random()
