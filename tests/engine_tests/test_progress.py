import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

import engine
from engine.progress import Job
from engine.runtime.blas import single_threaded


@pytest.mark.parametrize("workers", [1, 3])
def test_map_keeps_order_and_takes_only_what_it_needs(workers):
    items = itertools.count()
    answers = Job(workers).map(lambda item, _: item * item, items)
    assert list(itertools.islice(answers, 5)) == [0, 1, 4, 9, 16]
    answers.close()
    assert next(items) <= 5 + 2 * workers


def test_a_failure_stops_the_items_in_flight():
    def work(item, job):
        while item:
            job.check()
        raise ZeroDivisionError

    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        list(Job(2).map(work, range(10)))
    assert threading.active_count() <= before


def test_long_work_reports_and_stops_when_asked():
    cancel, heard = threading.Event(), []

    def listen(progress):
        heard.append(progress)
        cancel.set()

    with pytest.raises(engine.CancelledError):
        engine.solve(engine.generate("gaussian", n=36), "exact", on_progress=listen, cancel=cancel)
    assert 0 <= heard[0].fraction < 0.5


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_jobs_on_any_threads_share_the_blas_limit_and_the_last_restores_it():
    before = blas_threads()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for opener, closer in ((first, second), (second, first)):
            with single_threaded:
                assert blas_threads() == {1}
            opener.submit(single_threaded.__enter__).result()
            assert blas_threads() == {1}
            closer.submit(single_threaded.__enter__).result()
            opener.submit(single_threaded.__exit__).result()
            assert blas_threads() == {1}
            closer.submit(single_threaded.__exit__).result()
            assert blas_threads() == before


def test_a_library_with_a_limit_for_each_thread_gets_it_on_each():
    class Mkl(threading.local):
        internal_api, num_threads = "mkl", 8

        def set_num_threads(self, count):
            self.num_threads = count

    def inside():
        with limit:
            return library.num_threads

    limit = type(single_threaded)([library := Mkl()])
    with limit, ThreadPoolExecutor(1) as other:
        assert other.submit(inside).result() == library.num_threads == 1
        assert other.submit(lambda: library.num_threads).result() == 8
    assert library.num_threads == 8


@pytest.mark.parametrize("workers", [0, -1, 1.5, "many"])
def test_bad_workers(workers):
    with pytest.raises(engine.SettingError, match="workers"):
        Job(workers)
