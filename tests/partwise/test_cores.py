import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from partwise import cores
from partwise.cores import even_batches, one_at_a_time, sharing_cores, side_by_side, thread_share
from partwise.data.demo import demo_scene


@pytest.fixture
def load(tmp_path, monkeypatch):
    """A machine of four cores. Call it with the number of threads that are running there."""
    monkeypatch.setenv("PARTWISE_THREADS", "4")
    monkeypatch.setattr(cores, "_machine_cores", lambda: 4)
    monkeypatch.setattr(cores, "_LOAD_MEMORY_S", 0)
    monkeypatch.setattr(cores, "_LOAD", path := tmp_path / "loadavg")
    return lambda running: path.write_text(f"0.10 0.20 0.30 {running}/310 11238\n")


@pytest.mark.parametrize(("running", "share"), [(None, 4), (1, 4), (2, 3), (4, 1), (30, 1)])
def test_a_graph_gets_only_the_idle_cores(load, running, share):
    if running:
        load(running)
    with sharing_cores():
        assert thread_share() == share
    assert thread_share() == 4


def test_a_moment_of_load_takes_no_core(load, monkeypatch):
    load(1)
    with sharing_cores():
        monkeypatch.setattr(cores, "_LOAD_MEMORY_S", 60)
        load(4)
        assert thread_share() == 4


def test_detections_share_the_cores(load):
    together = threading.Barrier(2, timeout=30)

    @sharing_cores()
    def share(_):
        together.wait()
        own = thread_share()
        together.wait()
        return own

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(share, "ab")) == [2, 2]
    assert sharing_cores()(thread_share)() == 4


def test_blas_has_one_thread_only_during_a_detection():
    def counts():
        numpys = (each for each in threadpool_info() if "numpy" in each["filepath"])
        return {each["num_threads"] for each in numpys}

    with threadpool_limits(2):
        before = counts()
        assert sharing_cores()(counts)() <= {1}
        assert counts() == before


def test_idle_cores_take_items_and_busy_ones_do_not(load):
    together = threading.Barrier(4, timeout=30)
    with sharing_cores():
        assert side_by_side(lambda n: (together.wait(), n)[1], range(8)) == list(range(8))
        load(4)
        assert set(side_by_side(lambda _: threading.get_ident(), "abc")) == {threading.get_ident()}


def test_nested_work_ends_though_no_helper_is_free(load, monkeypatch):
    together = threading.Barrier(2, timeout=30)

    def outer(number):
        together.wait()
        return sum(side_by_side(abs, [number, -1, -2]))

    monkeypatch.setattr(cores._usage, "helpers", ThreadPoolExecutor(1))
    with sharing_cores():
        assert (side_by_side(outer, [1, 2]), thread_share()) == ([4, 5], 4)


def test_idle_cores_take_no_more_items_than_may_run_at_once(load):
    pair = threading.Barrier(2, timeout=30)
    with sharing_cores():
        threads = side_by_side(lambda _: (pair.wait(), threading.get_ident())[1], range(12), most=2)
    assert len(set(threads)) == 2


def test_a_checkpoint_that_raises_once_stops_every_thread(load):
    calls = []

    def checkpoint():
        calls.append(None)
        if len(calls) == 20:
            raise KeyError

    def endless(_):
        while True:
            shared()
            time.sleep(0.001)

    shared = one_at_a_time(checkpoint)
    with sharing_cores():
        with pytest.raises(KeyError):
            side_by_side(endless, range(100))
        assert (len(calls), thread_share()) == (20, 4)


@pytest.mark.parametrize(("count", "sizes"), [(0, []), (3, [3]), (5, [2, 3]), (24, [3] * 8)])
def test_each_core_gets_as_many_batches(load, count, sizes):
    with sharing_cores():
        assert [len(range(count)[rows]) for rows in even_batches(count, most=5)] == sizes


def test_the_answer_does_not_depend_on_the_load(load, demo_model):
    photo, answers = demo_scene(900, objects=3).read(), []
    for running in (1, 3, 9):
        load(running)
        answers.append(demo_model.detect(photo, min_confidence=0))
    assert answers[0].objects
    assert answers[0] == answers[1] == answers[2]
