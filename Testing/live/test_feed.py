import pytest

from cardiac4d.live.feed import Feed
from cardiac4d.live.slices import MAX_SLICES


@pytest.fixture
def feed():
    return Feed()


def taken(feed):
    frame = feed.take(0)
    return frame and (frame.number, round(frame.time_ms), len(frame.slices))


def test_a_frame_is_ready_as_soon_as_it_has_as_many_slices_as_the_last(feed, shot):
    for level in range(3):
        feed.add(shot(10, level=level), 0)
        assert taken(feed) == (0, 0, level + 1)
    for level, expected in enumerate([None, None, (1, 40, 3)]):
        feed.add(shot(10.04, level=level), 0)
        assert taken(feed) == expected


def test_a_frame_that_is_short_of_slices_goes_when_the_next_begins_or_the_sender_leaves(feed, shot):
    for stamp_s, level in [(1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (3, 0)]:
        feed.add(shot(stamp_s, level=level), 0)
    assert taken(feed) == (1, 1000, 2)
    feed.disconnect()
    assert taken(feed) == (2, 2000, 1)


def test_only_the_newest_frame_waits(feed, shot):
    for stamp_s in range(5):
        feed.add(shot(stamp_s), 0)
    assert (taken(feed), taken(feed), feed.frames_received) == ((4, 4000, 1), None, 5)


def test_late_and_repeated_slices_never_take_the_heart_back_in_time(feed, shot):
    for stamp_s in (1, 3):
        feed.add(shot(stamp_s), 0)
    feed.take(0)
    for late in (shot(1, level=1), shot(2), shot(3)):
        feed.add(late, 0)
    assert (taken(feed), feed.slices_late, feed.frames_received) == (None, 2, 3)
    feed.add(shot(4), 0)
    assert taken(feed) == (3, 3000, 1)


def test_time_goes_on_when_the_senders_clock_is_put_back(feed, shot):
    for arrived_s, stamp_s in enumerate([500, 501, 1, 2, 3, 4]):
        feed.add(shot(stamp_s), arrived_s)
    assert taken(feed) == (5, 5000, 1)


def test_a_new_connection_may_have_another_clock(feed, shot):
    feed.add(shot(500), 0)
    feed.disconnect()
    feed.add(shot(500, value=90), 2)
    assert taken(feed) == (1, 2000, 1)


def test_a_sender_whose_clock_stands_still_is_timed_by_arrival(feed, shot):
    for index in range(3):
        feed.add(shot(0, value=index), index / 25)
    assert taken(feed) == (2, 80, 1)


def test_a_frame_cannot_grow_for_ever(feed, shot):
    for level in range(3 * MAX_SLICES):
        feed.add(shot(0, level=level), level)
    assert len(feed.take(0).slices) == MAX_SLICES


def test_what_is_no_picture_is_counted_and_is_no_frame(feed, shot):
    feed.add(None, 0)
    feed.add(shot(1, value=float("nan")), 0)
    assert (feed.messages_malformed, feed.frames_received, taken(feed)) == (2, 0, None)
