"""The settings of the strategies. Each strategy lists those that it uses."""

from tui_evo.settings import ApplyTime, Number, Switch

MUTATION = Number(
    "mutation",
    0.1,
    "The chance that each gene of a child is changed.",
    0.0,
    1.0,
    (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1),
    applies=ApplyTime.NEXT_GENERATION,
)
MUTATION_SIZE = Number(
    "mutation_size",
    0.3,
    "The standard deviation of a changed gene's noise.",
    0.0,
    5.0,
    (0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1, 2),
    applies=ApplyTime.NEXT_GENERATION,
)
ELITES = Number(
    "elites",
    2,
    "How many of the best survive unchanged.",
    0,
    99_999,
    (0, 1, 2, 3, 4, 8, 16, 32),
    applies=ApplyTime.NEXT_GENERATION,
)
TOURNAMENT = Number(
    "tournament",
    3,
    "Each parent is the best of this many; 1 means no selection.",
    1,
    1000,
    (1, 2, 3, 4, 6, 8, 16, 32),
    applies=ApplyTime.NEXT_GENERATION,
)
CROSSOVER = Switch(
    "crossover", True, "Whether a child has two parents.", applies=ApplyTime.NEXT_GENERATION
)
GROWTH = Switch(
    "growth", True, "Whether a child may gain a node or a link.", applies=ApplyTime.NEXT_GENERATION
)
SPECIES = Switch("species", True, "Whether unlike networks breed apart, in species.")
EVOLVE_BODY = Switch("evolve_body", False, "Whether the body evolves along with its brain.")
