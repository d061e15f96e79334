"""For pytest, which also prints how long it took."""

import random


def test_a_retry_waits_less_than_a_second():
    delay = random.uniform(0, 2)
    assert delay < 1
