"""GPUs that fail, imitated so that these run on any machine."""

import pytest
import torch

from cardiac4d.core.errors import Refusal
from cardiac4d.inference.device import choose_device
from cardiac4d.tetheart.tracker import Tracker


@pytest.fixture
def a_gpu_with_no_kernels(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nCompile with...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)


def tracker_on_a_full_gpu(named):
    """And work that fails anywhere but on the CPU."""
    tracker = Tracker(device="cpu")
    tracker._device.current, tracker._device._name = torch.device("cuda"), named
    moves = []
    tracker.model.to = moves.append

    def work():
        if moves[-1].type != "cpu":
            raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
        return "a heart"

    return tracker, work


def test_a_torch_with_no_gpu_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device(None) == (torch.device("cpu"), "CPU, since this torch sees no CUDA GPU")


def test_a_gpu_that_torch_cannot_drive_gives_way_to_the_cpu_with_the_reason(a_gpu_with_no_kernels):
    device, description = choose_device(None)
    assert device.type == "cpu"
    assert description.startswith("CPU, since the GPU failed (CUDA error: no kernel image") and "\n" not in description


def test_work_that_does_not_fit_the_gpu_is_done_again_on_the_cpu():
    tracker, work = tracker_on_a_full_gpu(named=None)
    assert tracker.on_device(work) == "a heart"
    assert tracker.device_description == "CPU, since the GPU failed (CUDA out of memory)"


def test_a_gpu_that_was_asked_for_is_not_swapped_for_the_cpu():
    tracker, work = tracker_on_a_full_gpu(named="cuda")
    with pytest.raises(Refusal, match=r"cuda cannot be used \(CUDA out of memory\)"):
        tracker.on_device(work)
