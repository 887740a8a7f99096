import pytest

from cardiac4d.live.feed import MAX_SLICES, Feed


@pytest.fixture
def feed():
    return Feed()


def taken(feed):
    frame = feed.take(0)
    return frame and (frame.number, round(frame.time_ms), len(frame.slices))


def test_a_frame_is_ready_as_soon_as_it_has_as_many_slices_as_the_last(feed, message):
    for level in range(3):
        feed.add(message(10, level=level), 0)
        assert taken(feed) == (0, 0, level + 1)
    for level, expected in enumerate([None, None, (1, 40, 3)]):
        feed.add(message(10.04, level=level), 0)
        assert taken(feed) == expected


def test_a_frame_that_is_short_of_slices_goes_when_the_next_begins_or_the_sender_leaves(feed, message):
    for stamp_s, level in [(1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (3, 0)]:
        feed.add(message(stamp_s, level=level), 0)
    assert taken(feed) == (1, 1000, 2)
    feed.disconnect()
    assert taken(feed) == (2, 2000, 1)


def test_only_the_newest_frame_waits(feed, message):
    for stamp_s in range(5):
        feed.add(message(stamp_s), 0)
    assert (taken(feed), taken(feed), feed.frames_received) == ((4, 4000, 1), None, 5)


def test_late_and_repeated_slices_never_take_the_heart_back_in_time(feed, message):
    for stamp_s in (1, 3):
        feed.add(message(stamp_s), 0)
    feed.take(0)
    for late in (message(1, level=1), message(2), message(3)):
        feed.add(late, 0)
    assert (taken(feed), feed.slices_late, feed.frames_received) == (None, 2, 3)
    feed.add(message(4), 0)
    assert taken(feed) == (3, 3000, 1)


def test_time_goes_on_when_the_senders_clock_is_put_back(feed, message):
    for arrived_s, stamp_s in enumerate([500, 501, 1, 2, 3, 4]):
        feed.add(message(stamp_s), arrived_s)
    assert taken(feed) == (5, 5000, 1)


def test_a_new_connection_may_have_another_clock(feed, message):
    feed.add(message(500), 0)
    feed.disconnect()
    feed.add(message(500, value=90), 2)
    assert taken(feed) == (1, 2000, 1)


def test_a_sender_whose_clock_stands_still_is_timed_by_arrival(feed, message):
    for index in range(3):
        feed.add(message(0, value=index), index / 25)
    assert taken(feed) == (2, 80, 1)


def test_a_frame_cannot_grow_for_ever(feed, message):
    for level in range(3 * MAX_SLICES):
        feed.add(message(0, level=level), level)
    assert len(feed.take(0).slices) == MAX_SLICES


def test_what_is_no_image_is_counted_and_is_no_frame(feed, message):
    feed.add(None, 0)
    feed.add(message(1, value=float("nan")), 0)
    assert (feed.messages_malformed, feed.frames_received, taken(feed)) == (2, 0, None)


def test_a_clock_that_stands_still_is_timed_from_one_first_slice_to_the_next(feed, message):
    for index in range(3):
        for level in range(3):
            feed.add(message(0, value=index, level=level), index / 25 + level / 100)
    assert taken(feed) == (2, 80, 3)


def test_a_clock_of_whole_seconds_does_not_make_time_jump(feed, message):
    for index in range(60):
        feed.add(message(index // 25, value=index), index / 25)
    assert taken(feed) == (59, 59 * 40, 1)


def test_a_slice_that_shifts_a_little_under_one_stamp_is_a_new_frame(feed, message):
    for index in range(3):
        moved = message(0, value=index, level=index / 20)
        moved.index_to_lps[:, 3] += index * moved.index_to_lps[:, 0]
        feed.add(moved, index / 25)
    assert taken(feed) == (2, 80, 1)


def test_a_run_of_overtaken_frames_is_not_a_clock_put_back(feed, message):
    for index in [*range(5), *range(10, 15)]:
        feed.add(message(index / 25), 0)
    feed.take(0)
    for index in range(5, 10):
        for level in range(2):
            feed.add(message(index / 25, level=level), 0)
    assert (taken(feed), feed.slices_late, feed.frames_received) == (None, 10, 15)


def test_stamps_that_start_again_with_each_beat_are_all_counted(feed, message):
    for index in range(30):
        for level in range(2):
            feed.add(message(index % 10 / 25, level=level), index / 25)
    assert taken(feed) == (29, 29 * 40, 2)


def test_one_wild_stamp_costs_two_frames(feed, message):
    for index, stamp_s in enumerate([0, 0.04, 0.08, 5, 0.16, 0.2, 0.24]):
        feed.add(message(stamp_s), index / 25)
    assert (taken(feed)[0], feed.slices_late) == (6, 2)


def test_planes_that_take_turns_are_seen_together_in_a_steady_order(feed, message):
    values = []
    for index in range(6):
        feed.add(message(index / 25, value=index, level=index % 3), 0)
        values.append([live.pixels.max() for live in feed.take(0).slices])
    forwards = [[0], [1], [2], [3, 1, 2], [3, 4, 2], [3, 4, 5]]
    assert values in (forwards, [frame[::-1] for frame in forwards])


@pytest.mark.parametrize(("levels", "step_s"), [([0, 1, 2, 3], 0.04), ([0, 1, 1, 0], 0.04), ([0, 1, 0, 1], 1)])
def test_a_plane_that_is_moved_is_seen_alone(feed, message, levels, step_s):
    for index, level in enumerate(levels):
        feed.add(message(index * step_s, level=level), 0)
        assert len(feed.take(0).slices) == 1
