"""The Dask cluster: one on this computer, or one that is running already."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

from cardiac4d.core.errors import Refusal

_BYTES_A_WORKER = 3e9  # room for a long echo study, and for the user's other programs
_MOST_WORKERS = 8  # they may share one GPU
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")


@contextmanager
def connect(scheduler: str) -> Iterator[Client]:
    try:
        client = Client(scheduler)
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(f"No Dask scheduler answers at {scheduler}; start it, or leave --scheduler out.") from error
    with silence_logging_cmgr(logging.CRITICAL), client:  # or a lost scheduler prints tracebacks before the refusal
        yield client


@contextmanager
def local_cluster(studies: int, workers: int | None = None) -> Iterator[Client]:
    """The workers share out the cores. Only this process can give them work: they listen on loopback, with its keys."""
    workers = min(studies, workers or max(1, min(CPU_COUNT, int(MEMORY_LIMIT / _BYTES_A_WORKER), _MOST_WORKERS)))
    threads = max(1, CPU_COUNT // workers)
    configuration = {
        # In place of Dask's own, whose trimming of the heap makes every large array fault its pages in again.
        "distributed.nanny.pre-spawn-environ": dict.fromkeys(_THREAD_LIMITS, threads),
        "distributed.scheduler.allowed-failures": 0,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
    }
    with (
        _environment_restored(),
        dask.config.set(configuration),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=True,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it takes the usual dashboard's port even so
            memory_limit=0,  # Dask would pause a worker for good, having nothing of its own to spill
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask gives its workers their environment by changing this process's."""
    before = os.environ.copy()
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
