"""The selection of individuals to replay."""

import numpy as np

from tests.support.search import create_body_run
from tui_evo.analysis import sampling


def test_sample_ancestors_covers_every_topology_of_a_gradually_changing_line():
    state = create_body_run(40).state
    line = state.family_line()
    genomes = np.array([ancestor.genome for ancestor in line])
    assert (abs(np.diff(state.encoding.count_masses(genomes))) <= 1).all()
    labels = state.encoding.get_species_labels(genomes)
    assert set(labels[sampling.sample_ancestors(line, state.encoding)]) == set(labels)
