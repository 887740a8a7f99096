import numpy as np
import pytest

from cardiac4d.live.beats import BeatFinder, TrackedFrame


def beats_in(times_s, volumes):
    finder = BeatFinder()
    moments = (TrackedFrame(row, 1000 * times_s[row], None, {}, {"lv": volume}) for row, volume in enumerate(volumes))
    return [beat for moment in moments for beat in finder.add(moment)]


def efs(beats):
    return [beat.ventricle("lv").ef_percent for beat in beats]


@pytest.mark.parametrize(("bpm", "rate_hz", "ef_percent"), [(40, 50, 60), (72, 25, 12), (72, 20, 75), (150, 30, 40)])
def test_each_beat_has_its_ejection_fraction_and_rate(heartbeat, bpm, rate_hz, ef_percent):
    times_s = np.arange(0, 20.5 * 60 / bpm, 1 / rate_hz)
    noise = np.random.default_rng(0).normal(0, 0.4, len(times_s))
    beats = beats_in(times_s, heartbeat(times_s * bpm / 60, ef_percent) + noise)
    assert len(beats) in (19, 20)
    assert efs(beats) == pytest.approx([ef_percent] * len(beats), abs=3)
    assert np.median([beat.rate_bpm for beat in beats]) == pytest.approx(bpm, rel=0.02)


@pytest.mark.parametrize("phase", np.arange(0, 1, 0.04))
def test_a_stream_may_start_anywhere_in_the_beat(heartbeat, phase):
    times_s = np.arange(75) / 25
    beats = beats_in(times_s, heartbeat(times_s + phase))
    assert beats
    assert efs(beats) == pytest.approx([60] * len(beats))


def test_a_first_beat_that_is_joined_just_too_late_does_not_lower_the_ejection_fraction(heartbeat):
    times_s = np.arange(75) / 25
    assert efs(beats_in(times_s, heartbeat(times_s + 0.065))) == pytest.approx([60])


def test_single_wild_frames_neither_make_beats_nor_change_them(heartbeat):
    times_s = np.arange(260) / 25
    volumes = heartbeat(times_s)
    volumes[[0, 49, 100, 140]], volumes[[34, 68, 175]] = 150, 10
    assert efs(beats_in(times_s, volumes)) == pytest.approx([60] * 10)


def test_a_beat_whose_systole_was_not_seen_is_left_out(heartbeat):
    times_s = np.delete(np.arange(135) / 25, range(56, 63))
    beats = beats_in(times_s, heartbeat(times_s))
    assert efs(beats) == pytest.approx([60] * 4)


def test_a_drifting_curve_and_a_heart_that_weakens_are_followed(heartbeat):
    times_s = np.arange(760) / 25
    beats = beats_in(times_s, heartbeat(times_s, np.where(times_s < 10, 60, 30)) * (1 + 0.05 * np.sin(times_s)))
    assert len(beats) >= 28
    assert efs(beats[:9]) == pytest.approx([60] * 9, abs=2)
    assert efs(beats[-15:]) == pytest.approx([30] * 15, abs=2)


def test_a_still_heart_has_no_beats_however_long_its_noise_goes_on():
    assert beats_in(np.arange(1000) / 25, np.random.default_rng(0).normal(100, 0.6, 1000)) == []


def test_two_frames_in_turn_have_an_ejection_fraction_but_no_rate():
    beats = beats_in(np.arange(10) / 30, [100, 45] * 5)
    assert efs(beats) == [55] * 4
    assert all(beat.has_few_frames and beat.rate_bpm is None for beat in beats)


def test_frames_too_far_apart_give_no_rate_rather_than_a_slow_one(heartbeat):
    times_s = 0.46 * np.arange(60)
    beats = beats_in(times_s, heartbeat(times_s * 140 / 60))
    assert beats
    assert all(beat.rate_bpm is None for beat in beats)
