"""Handing studies to the workers, so that one which kills its worker is found out and harms no other."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from distributed import Client, Future, KilledWorker, wait

from cardiac4d.batch.find import Study
from cardiac4d.batch.study import Outcome
from cardiac4d.core.errors import Refusal

_LOOK_EVERY_S = 0.5
_KILLED = "The worker died on this study, even with no other running; run it alone, with more memory if it is large."


def dispatch(
    client: Client, studies: list[Study], analyse: Callable[[Study], Outcome], on_wait: Callable[[int], None]
) -> Iterator[tuple[Study, Outcome]]:
    """Yield each study as it ends. on_wait: called often, with the number of workers.

    Dask blames every task that a dead worker held, so each is given one at a time, and a study that is blamed has
    another go at the end, alone.
    """
    blamed = []
    for study, outcome in _one_a_worker(client, studies, analyse, on_wait):
        if outcome:
            yield study, outcome
        else:
            blamed.append(study)
    for suspect in blamed:
        for study, outcome in _one_a_worker(client, [suspect], analyse, on_wait):
            yield study, outcome or Outcome(_KILLED)


def _one_a_worker(
    client: Client, studies: list[Study], analyse: Callable[[Study], Outcome], on_wait: Callable[[int], None]
) -> Iterator[tuple[Study, Outcome | None]]:
    waiting, running = deque(studies), dict[Future, Study]()
    while waiting or running:
        with _cluster_faults():
            workers = len(client.nthreads())
        on_wait(workers)
        while waiting and len(running) < max(workers, 1):  # a cluster that adapts starts no worker until it has a task
            study = waiting.popleft()
            running[client.submit(analyse, study, pure=False)] = study
        with _cluster_faults(), suppress(TimeoutError):
            wait(list(running), _LOOK_EVERY_S, "FIRST_COMPLETED")
        for future in [future for future in running if future.done()]:
            outcome = None
            with _cluster_faults(), suppress(KilledWorker):
                outcome = future.result()
            yield running.pop(future), outcome


@contextmanager
def _cluster_faults() -> Iterator[None]:
    """A study's own failure is an outcome, so whatever is raised is the cluster's."""
    try:
        yield
    except Exception as error:
        raise Refusal(
            f"The Dask cluster failed ({type(error).__name__}); check that it is running, with this version of "
            "Cardiac4D on the scheduler and every worker, and run the batch again to resume it."
        ) from error
