"""When a meeting room is taken. A booking is a pair of hours: its start and its end."""


def busy_periods(bookings: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Joins bookings that overlap or touch."""
    periods: list[tuple[int, int]] = []
    for start, end in sorted(bookings):
        if periods and start <= periods[-1][1]:
            periods[-1] = (periods[-1][0], end)
        else:
            periods.append((start, end))
    return periods
