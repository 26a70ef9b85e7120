"""Input handling of `Walker.evaluate`."""

import numpy as np
import pytest

from tests.support.runs import create_genomes
from tui_evo import UserError, Walker


def test_evaluate_accepts_array_like_genomes():
    world = Walker()
    genomes = create_genomes(world, 6)
    expected = world.evaluate(genomes).tolist()
    assert world.genome_size == 158
    for equivalent in (genomes.tolist(), genomes.astype(float), np.asfortranarray(genomes)):
        assert world.evaluate(equivalent).tolist() == expected
    assert world.evaluate(genomes[::2]).tolist() == expected[::2]
    assert world.evaluate([]).shape == world.evaluate(genomes[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("genomes", "cause"),
    [
        (np.zeros((2, 157)), r"\(n, 158\), not \(2, 157\)"),
        (np.zeros(158), r"not \(158,\)"),
        ([[0] * 158, [0]], "must be numbers"),
        ([[0] * 158, [np.nan] * 158], "genome 1 .* not finite"),
    ],
)
def test_evaluate_error_describes_invalid_genomes(genomes, cause):
    with pytest.raises(UserError, match=cause):
        Walker().evaluate(genomes)
