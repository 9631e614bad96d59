"""Processes that do nothing but call the library, as a yardstick for the service's throughput."""

import itertools
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection

import partwise
from partwise.threads import limit_thread_pools


def timed_ms(
    detect: Callable[[bytes], object], photos: Sequence[bytes], seconds: float
) -> list[float]:
    """The time of each call, going round the photos for so long."""
    ticks, endless = [time.perf_counter()], itertools.cycle(photos)
    while ticks[-1] < ticks[0] + seconds:
        detect(next(endless))
        ticks.append(time.perf_counter())
    return [1000 * (end - start) for start, end in itertools.pairwise(ticks)]


@contextmanager
def libraries(
    count: int, threads: int, bundle: bytes, photos: Sequence[bytes]
) -> Iterator[Callable[[float], list[list[float]]]]:
    """Gives a function that has all `count` detect for some seconds, and returns their times."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = zip(*(context.Pipe() for _ in range(count)), strict=True)
    processes = [
        context.Process(target=_serve, args=(pipe, threads, bundle, photos)) for pipe in theirs
    ]
    for process, pipe in zip(processes, theirs, strict=True):
        process.start()
        pipe.close()

    def run(seconds: float) -> list[list[float]]:
        for pipe in ours:
            pipe.send(seconds)
        return [pipe.recv() for pipe in ours]

    try:
        run(0.2)  # the warm-up
        yield run
    finally:
        for process in processes:
            process.kill()
            process.join()


def _serve(pipe: Connection, threads: int, bundle: bytes, photos: Sequence[bytes]) -> None:
    os.environ["PARTWISE_THREADS"] = str(threads)
    limit_thread_pools()
    model = partwise.load_model(bundle)
    while True:
        pipe.send(timed_ms(model.detect, photos, pipe.recv()))
