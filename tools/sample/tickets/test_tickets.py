import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tickets import next_ticket


class Tickets(unittest.TestCase):
    def test_two_customers_get_different_tickets(self):
        with tempfile.NamedTemporaryFile() as counter, ThreadPoolExecutor() as pool:
            first, second = pool.map(next_ticket, [Path(counter.name)] * 2)
        self.assertNotEqual(first, second)
