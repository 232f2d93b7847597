"""Timing several contenders in turns, and printing the result."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# Prepares a round, untimed, and returns the work to time.
Contender = Callable[[], Callable[[], object]]

# Contenders that show where an install's time must go. They are not peers.
FLOORS = REVIEW, COPY, OVERLAPPED = "inspect", "cp and sync", "both at once"


@dataclass
class Command:
    """A program to run to its end. It must succeed."""

    words: Sequence[str | Path]
    environment: Mapping[str, str]
    folder: Path

    def __call__(self) -> bytes:
        done = subprocess.run(
            self.words, env=self.environment, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode != 0:
            raise RuntimeError(f"{self.words} failed: {(done.stdout + done.stderr)[-2000:]!r}")
        return done.stdout

    def peak_mib(self) -> float:
        """The peak resident memory of its largest process. A child of Python would start with Python's."""
        with tempfile.NamedTemporaryFile("r") as report:
            Command(["/usr/bin/time", "-f", "%M", "-o", report.name, *self.words], self.environment, self.folder)()
            return int(report.read()) / 1024


def race(contenders: Mapping[str, Contender], rounds: int, flush: bool = False) -> dict[str, list[float]]:
    """Milliseconds for each round, after one to warm up. With `flush`, each starts with nothing left to write."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds + 1):
        for name in list(contenders)[:: 1 if number % 2 else -1]:
            work = contenders[name]()
            if flush:
                os.sync()
            started = time.perf_counter()
            work()
            times[name].append((time.perf_counter() - started) * 1000)
    return {name: taken[1:] for name, taken in times.items()}


def medians(contenders: Mapping[str, Contender], rounds: int, flush: bool = False) -> dict[str, float]:
    return {name: statistics.median(taken) for name, taken in race(contenders, rounds, flush).items()}


def median(contender: Contender, rounds: int, flush: bool = False) -> float:
    return medians({"": contender}, rounds, flush)[""]


def ready(work: Callable[[], object]) -> Contender:
    """A contender that needs no preparation."""
    return lambda: work


def p99(times: Sequence[float]) -> float:
    return statistics.quantiles(times, n=100)[98]


def figure(value: float, unit: str = "ms") -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def versus(work: str, results: Mapping[str, float], target: float, unit: str = "ms") -> None:
    """One row: skillhost against the best of the others."""
    ours = results["skillhost"]
    peers = {name: value for name, value in results.items() if name not in ("skillhost", *FLOORS)}
    if floors := [f"{name}: {figure(results[name], unit)}" for name in FLOORS if name in results]:
        work += f" ({'; '.join(floors)})"
    if not peers:
        return row(work, figure(ours, unit), "not installed", "", f"{target}")
    ratio = ours / min(peers.values())
    others = "; ".join(f"{name} {figure(value, unit)}" for name, value in peers.items())
    row(work, figure(ours, unit), others, f"{ratio:.3f}", f"{target}, {'met' if ratio <= target else 'missed'}")
