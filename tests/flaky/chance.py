"""Each function is true about half of the time. Usage: chance.py FUNCTION"""

import os
import random
import secrets
import sys
import tempfile
import time
import uuid


def shuffle():
    cards = random.sample(range(52), 5)
    print(cards)
    return cards[0] < cards[1]


def identifiers():
    first, second = uuid.uuid4(), uuid.uuid4()
    print(first, second, secrets.token_hex(8))
    return first < second


def set_order():
    names = list({"ann", "bob", "cy", "dee", "eve"})
    print(names, object())
    return names.index("ann") < names.index("bob")


def clock():
    began = time.monotonic()
    time.sleep(0.02)
    now = time.time_ns()
    print(now, time.monotonic() - began, time.process_time(), os.times())
    return now // 1000 % 2 == 0


def temporary_files():
    names = [tempfile.mkstemp(dir=".")[1] for _ in range(2)]
    print([(name, os.stat(name).st_ino, os.stat(name).st_mtime_ns) for name in names])
    return names == sorted(names)


sys.exit(not globals()[sys.argv[1]]())
