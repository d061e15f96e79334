"""Numbered tickets, counted in a file."""

from pathlib import Path


def next_ticket(counter: Path) -> int:
    number = len(counter.read_text()) + 1
    with counter.open("a") as file:
        file.write("x")
    return number
