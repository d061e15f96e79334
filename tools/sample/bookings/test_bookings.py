import unittest

from bookings import busy_periods


class BusyPeriods(unittest.TestCase):
    def test_separate_bookings_stay_apart(self):
        self.assertEqual(busy_periods([(14, 15), (9, 10)]), [(9, 10), (14, 15)])

    def test_overlapping_bookings_join(self):
        self.assertEqual(busy_periods([(9, 11), (10, 12)]), [(9, 12)])

    def test_touching_bookings_join(self):
        self.assertEqual(busy_periods([(9, 10), (10, 11)]), [(9, 11)])

    def test_a_booking_within_another_does_not_shorten_it(self):
        self.assertEqual(busy_periods([(9, 17), (12, 13)]), [(9, 17)])
