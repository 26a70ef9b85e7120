"""A run's score history, hall of fame and behavior histogram, all in bounded memory."""

from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, RandomKey
from tui_evo.genomes import Encoding
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.base import EvaluatedPopulation
from tui_evo.worlds.capabilities import HasSpatialDescriptors, normalize_descriptors, supports

MAX_RECENT_POINTS = 500  # also the limit of `History.older`
MAX_RECORDS = 20_000
HALL_OF_FAME_BYTES = 1_000_000
MIN_HALL_OF_FAME_SIZE = 32  # takes precedence over `HALL_OF_FAME_BYTES`
HISTOGRAM_BINS = 128  # per descriptor
HISTOGRAM_SAMPLE_SIZE = 32  # per generation; fixed, so that strategies' histograms are comparable


class HistoryPoint(NamedTuple):
    """One generation's best and median fitness, with the champion's fitness at that time."""

    generation: int
    best_so_far: float
    best: float
    median: float


class Individual(NamedTuple):
    """An encoded genome with its fitness."""

    genome: FloatArray
    fitness: float
    generation: int  # not counting the generations of the run's ancestor


class History(NamedTuple):
    """A run's scores over time. Older generations are downsampled."""

    recent: tuple[HistoryPoint, ...] = ()  # the latest generations, without gaps
    older: tuple[HistoryPoint, ...] = ()  # every `stride`-th generation, starting with the first
    stride: int = 1
    records: tuple[HistoryPoint, ...] = ()  # the generations that produced a new champion
    hall_of_fame: tuple[Individual, ...] = ()  # those champions, up to the size limit

    @property
    def all_points(self) -> tuple[HistoryPoint, ...]:
        """Every retained point, sorted by generation."""
        return tuple(sorted({*self.older, *self.records, *self.recent}))

    def add_point(self, point: HistoryPoint) -> History:
        """Return a copy with `point` appended. The stride doubles whenever `older` is full."""
        recent = *self.recent[1 - MAX_RECENT_POINTS :], point
        older, stride = self.older, self.stride
        if len(self.recent) == MAX_RECENT_POINTS and (self.recent[0].generation - 1) % stride == 0:
            older += self.recent[:1]
            if len(older) > MAX_RECENT_POINTS:
                older, stride = older[::2], stride * 2
        return History(recent, older, stride, self.records, self.hall_of_fame)

    def add_record(self, champion: Individual) -> History:
        """Return a copy in which the latest point is a record, set by `champion`.

        If `records` or `hall_of_fame` is full, its entry with the smallest gain is dropped.
        """
        records, hall_of_fame = self.records + self.recent[-1:], (*self.hall_of_fame, champion)
        if len(records) > MAX_RECORDS:
            index = _find_smallest_gain([point.best_so_far for point in records])
            records = records[:index] + records[index + 1 :]
        capacity = max(HALL_OF_FAME_BYTES // champion.genome.nbytes, MIN_HALL_OF_FAME_SIZE)
        if len(hall_of_fame) > capacity:
            index = _find_smallest_gain([individual.fitness for individual in hall_of_fame])
            hall_of_fame = hall_of_fame[:index] + hall_of_fame[index + 1 :]
        return self._replace(records=records, hall_of_fame=hall_of_fame)


def _find_smallest_gain(scores: list[float]) -> int:
    """Return the index of the smallest increase in `scores`, never the first or last index."""
    return 1 + int(np.diff(scores[:-1]).argmin())


def update_behavior_histogram(
    histogram: FloatArray | None,
    encoding: Encoding,
    population: EvaluatedPopulation,
    key: RandomKey,
    threads: Threads,
) -> FloatArray | None:
    """Return a copy of `histogram` that also counts the final positions of a population sample.

    The result has shape (HISTOGRAM_BINS, HISTOGRAM_BINS) and is indexed as [y, x], where x and y
    are the first two behavior descriptors. It is None unless the world's descriptors are spatial.
    If `population` has no descriptors, the sample is evaluated again with `key` on `threads`.
    """
    if not supports(encoding.world, HasSpatialDescriptors):
        return None
    size = len(population.genomes)
    rows = np.linspace(0, size - 1, min(HISTOGRAM_SAMPLE_SIZE, size)).astype(int)
    if population.descriptors is None:
        _, descriptors = encoding.evaluate_with_descriptors(population.genomes[rows], key, threads)
    else:
        descriptors = population.descriptors[rows]
    positions = normalize_descriptors(descriptors[:, :2], encoding.descriptors[:2])
    in_range = ((positions >= 0) & (positions < 1)).all(axis=1)
    x_bins, y_bins = (positions[in_range] * HISTOGRAM_BINS).astype(int).T
    shape = HISTOGRAM_BINS, HISTOGRAM_BINS
    histogram = np.zeros(shape, np.float32) if histogram is None else histogram.copy()
    np.add.at(histogram, (y_bins, x_bins), 1)
    return histogram
