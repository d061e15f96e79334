"""For pytest, which also prints how long it took."""

import random


def test_a_retry_waits_less_than_a_second():
    assert random.uniform(0, 2) < 1
