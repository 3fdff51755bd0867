from types import SimpleNamespace as Stub

import pytest

from experiments.estimate import in_words, seconds_left
from experiments.timing import Seconds


def run(label, learn_seconds=None):
    """Three tasks of 100 training and 10 test images; the first is done if it has a time."""
    done = 0 if learn_seconds is None else 1
    return Stub(
        setup=Stub(entry=Stub(label=label), untested=[]),
        tasks=[Stub(train=range(100), test=range(10))] * 3,
        tasks_done=done,
        record=Stub(
            training=[Stub(seconds=Seconds(wall=learn_seconds or 0))] * done,
            evaluations=[Stub(seconds=Seconds(wall=1), images=[10])] * done,
        ),
    )


def test_a_run_not_yet_begun_is_judged_by_its_own_method_s_pace():
    slow_begun, quick_begun = 2 * 50 + 2 * (2 + 3), 2 * 5 + 2 * (2 + 3)
    slow_waiting = 3 * 50 + 2 * (1 + 2 + 3)
    left = seconds_left([run("slow", 50), run("slow"), run("quick", 5)])
    assert left == pytest.approx(slow_begun + slow_waiting + quick_begun)


@pytest.mark.parametrize(
    ("seconds", "words"), [(59, "under a minute"), (600, "about 10 min"), (9000, "about 2.5 h")]
)
def test_durations_in_words(seconds, words):
    assert in_words(seconds) == words
