import torch

from cardiac4d.live.threads import ThreadChoice


def test_threads_are_given_up_while_a_core_is_busy_and_taken_again_after(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    choice = ThreadChoice()

    def run(frames, two_threads_s):
        chosen = []
        for _ in range(frames):
            chosen.append(choice.choose())
            choice.record(chosen[-1], 0.025 if chosen[-1] == 1 else two_threads_s)
        return chosen

    assert run(100, 0.015).count(1) == 3
    assert run(250, 0.3).count(2) == 2
    assert run(200, 0.015)[-100:] == [2] * 100


def test_one_slow_frame_does_not_cost_the_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    choice = ThreadChoice()
    for frame in range(50):
        threads = choice.choose()
        choice.record(threads, 0.025 if threads == 1 else 0.07 if frame == 48 else 0.02)
    assert threads == 2
