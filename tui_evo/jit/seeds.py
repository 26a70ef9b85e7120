"""The table of every reserved seed and random stream. Changing a value changes stored scores.

A stream is identified by a key, `(seed, generation)`, and an index. Genome `i` of a generation
uses the index `i`, so any other use of a key takes an index that no population reaches.
"""

MAX_RUN_SEED = 2**32 - 1

# Seeds above `MAX_RUN_SEED`, so no run trains on them.
STANDARD_SEED = 2**32  # episodes that select the champion
UNSEEN_SEED = 2**32 + 1  # episodes of the exam and of keyboard play
PERTURBATION_SEED = 2**32 + 2  # the exam's weight noise
TEST_SEED = 2**32 + 3  # episodes of the test score
CONFIRMATION_SEED = 2**32 + 4  # episodes that confirm that a world is solved

# Stream indices.
INPUT_SHUFFLE_STREAM = -2  # the order in which NEAT's initial links use the observations
ELITE_CHOICE_STREAM = 2**31  # this and the next two: MAP-Elites' two parents and mutation size
FIRST_COURSE_STREAM = 2**32  # Flappy: one stream for each course
FIRST_BODY_MUTATION_STREAM = 2**33  # 1,000 streams for each mutated body
BODY_RESHAPE_STREAM = 2**34  # which offspring get a new shape

# Position in a genome's own stream that seeds its parent selection; one lower for a second parent.
PARENT_SELECTION_POSITION = -2

# Disjoint ranges for Gymnasium's `reset`. Many environments accept only 32-bit seeds.
_RANGE_SIZE = 2**28
GYM_RESERVED_SEEDS = range(4 * _RANGE_SIZE, 7 * _RANGE_SIZE)  # never used in training
GYM_TEST_SEEDS = GYM_RESERVED_SEEDS[:_RANGE_SIZE]
GYM_CONFIRMATION_SEEDS = GYM_RESERVED_SEEDS[_RANGE_SIZE : 2 * _RANGE_SIZE]
GYM_STANDARD_SEEDS = GYM_RESERVED_SEEDS[2 * _RANGE_SIZE :][:20]
GYM_EXAM_SEEDS = GYM_RESERVED_SEEDS[2 * _RANGE_SIZE :][20:120]
GYM_PLAY_SEEDS = GYM_RESERVED_SEEDS[2 * _RANGE_SIZE :][120:]
# Replaces `GYM_STANDARD_SEEDS` in Gymnasium's own environments, which accept seeds of any size.
GYM_BUILTIN_STANDARD_SEEDS = range(STANDARD_SEED, STANDARD_SEED + len(GYM_STANDARD_SEEDS))
