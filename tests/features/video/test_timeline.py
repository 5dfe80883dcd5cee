import pytest

from shrike_avqa.features.video.timeline import VIDEO_SUFFIXES, segment_steps, step_seconds


def test_a_minute_has_every_second_and_a_segment_every_six():
    assert step_seconds(60, 60) == list(range(60))
    assert segment_steps(60, 10) == list(range(0, 60, 6))


@pytest.mark.parametrize("seconds", [1, 7, 59, 61, 119, 600, 10800])
def test_steps_are_distinct_and_cover_the_whole_length(seconds):
    chosen = step_seconds(seconds, 60)
    assert chosen == sorted(set(chosen))
    assert len(chosen) == min(seconds, 60)
    for step, second in enumerate(chosen):
        assert step * seconds // len(chosen) <= second < (step + 1) * seconds / len(chosen)


@pytest.mark.parametrize("steps", [1, 3, 9, 10, 11, 59])
def test_short_videos_repeat_no_segment(steps):
    chosen = segment_steps(steps, 10)
    assert chosen == sorted(set(chosen))
    assert (len(chosen), chosen[0]) == (min(steps, 10), 0)
    assert chosen[-1] < steps


def test_suffixes_are_lower_case_with_a_dot():
    assert all(suffix == suffix.lower() and suffix[0] == "." for suffix in VIDEO_SUFFIXES)
