"""The data types of an explanation: steps, each with a sentence and a few figures."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from tui_evo.arrays import FloatArray, IndexArray, ScoreArray


class Role(IntEnum):
    """How to highlight an individual or a gene. Where several share a column, the highest wins."""

    FADED = 0
    PLAIN = 1
    ENTRANT = 2  # of a tournament
    ELITE = 3
    PARENT_A = 4
    PARENT_B = 5
    MUTATED = 6
    CHILD = 7
    NEW = 8  # a link that mutation added
    MATCHING = 9  # a link that both parents have
    DISJOINT = 10
    EXCESS = 11


Legend = Mapping[Role, str]


class ScoreBars(NamedTuple):
    """A bar chart with one score for each individual."""

    title: str
    scores: ScoreArray  # (n,) fitness, from left to right; -inf for none
    roles: IndexArray  # (n,)
    legend: Legend
    group_size: int = 1  # the number of adjacent bars that are drawn as a group


class GeneRow(NamedTuple):
    """One labeled row of a `GeneChart`."""

    label: str
    genes: FloatArray  # NaN leaves a gap
    roles: IndexArray | Role  # one for each gene, or one for all
    has_role_letters: bool = False  # whether to show the roles as a row of letters too
    has_own_scale: bool = False  # if False, it uses the chart's scale

    @classmethod
    def from_difference(cls, difference: FloatArray, label: str = "Change") -> GeneRow:
        """Return the row for a `difference` between two other rows, with its own scale."""
        return cls(label, difference, Role.MUTATED, has_own_scale=True)


class GeneChart(NamedTuple):
    """Rows of genes of equal length, aligned in columns."""

    title: str
    rows: Sequence[GeneRow]
    legend: Legend
    column_names: Sequence[str] = ()  # by default, columns are numbered from 1
    column_roles: IndexArray | None = None  # shown as letters below the rows
    labels_all_columns: bool = False  # whether to label as many as fit, instead of every tenth


class SpeciesAllocation(NamedTuple):
    """A species' size in one generation, and its offspring count in the next."""

    species: int
    best_fitness: float
    member_count: int
    offspring_count: int


class SpeciesChart(NamedTuple):
    """A chart that compares each species' fraction of a generation and of the offspring."""

    title: str
    rows: Sequence[SpeciesAllocation]
    selected_species: int  # the label of the species to highlight


class LabeledGenome(NamedTuple):
    """An individual to replay, with its caption."""

    name: str
    role: Role
    genome: FloatArray
    score: float | None = None  # training fitness, if it was evaluated
    # if set, the replay numbers the body's parts and highlights this observation's
    highlighted_port: str | None = None


class ReplayGroup(NamedTuple):
    """Up to three individuals to replay side by side."""

    individuals: Sequence[LabeledGenome]


Figure = ScoreBars | SpeciesChart | GeneChart | ReplayGroup


class ExplanationStep(NamedTuple):
    """One page of an explanation."""

    name: str
    sentence: str
    figures: Sequence[Figure]  # at most one of each type; a small window drops the later ones
