"""The plots of a world that is not drawn."""

import numpy as np

from tui_evo.networks.spaces import SpaceSpec
from tui_evo.render.scenes import render_thumbnail
from tui_evo.shapes import Ink
from tui_evo.worlds.plotted import PlottedReplay


def create_plots(observation_count, steps=50):
    spaces = SpaceSpec(tuple(f"sense {index}" for index in range(observation_count)), ("push",))
    values = np.tile(np.arange(steps)[:, None], observation_count)
    return PlottedReplay(spaces, values, np.full((steps, 1), -0.5), np.ones(steps), 10)


def get_labels(replay, time):
    return [" ".join(label.text.split()) for label in replay.draw_scene(time, 0, 0).labels]


def test_labels_show_values_at_current_step():
    replay = create_plots(2)
    assert get_labels(replay, 1.2) == ["sense 0 12.00", "sense 1 12.00", "push -0.50"]
    assert (replay.get_running_score(1.2), replay.result) == (12, 50)
    assert render_thumbnail(replay, 4, (24, 20), Ink.STAR).any()


def test_small_view_keeps_actions_and_counts_omitted_plots():
    labels = get_labels(create_plots(24).resize(40, 5), 0)
    assert labels[-2:] == ["push -0.50", "and 21 more"]
