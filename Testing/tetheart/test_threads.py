import torch

from cardiac4d.tetheart.threads import ThreadChoice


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
