"""Labels and help texts fit their space and show the current state."""

import math
import re

import pytest

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Flappy, Run, Walker
from tui_evo.render.cells import create_bordered_grid
from tui_evo.shapes import Ink
from tui_evo.ui.widgets.charts import FitnessChart, get_current_ancestry
from tui_evo.ui.widgets.plot import Curve, plot_curves
from tui_evo.ui.widgets.preview import PreviewContent
from tui_evo.ui.widgets.settings import format_setting_help
from tui_evo.worlds.registry import resolve_world_class


def get_lines(cells):
    return ["".join(map(chr, row)) for row in cells.codes]


def format_help(world, name):
    [setting] = (setting for setting in world.SETTINGS if setting.name == name)
    return format_setting_help(setting, world.get_setting_value(name), world, 44).plain


async def test_switch_run_resets_chart_scale():
    async with launch_app(size=(80, 24), clock=lambda: 0.0) as ui:
        await ui.wait_for_text("─ -1 ─", "y lists the lessons")
        initial_frame = await ui.wait_for_frame()
        ui.app.session.switch_run(Run(Flappy()))
        await ui.wait_for_text("fly through the pipes; the best breed.")
        ui.app.session.switch_run(Run(Walker()))
        await ui.wait_for_text("move the box")
        assert await ui.wait_for_frame() == initial_frame


def test_fitness_chart_keeps_title_with_full_legend():
    chart, cells = FitnessChart(), create_bordered_grid(50, 8)
    chart.show(
        Walker(),
        create_evolved_run(Walker(), 30, strategy="random").state.history,
        show_whole_run=False,
    )
    chart.draw(cells)
    assert re.search("Fitness .* best so far  ─ best  ┄ median", get_lines(cells)[0])


@pytest.mark.parametrize("end", [10, 19, 97, 182, 499])
def test_plot_curves_has_two_ticks_when_narrow(end):
    cells = create_bordered_grid(50, 8)
    plot_curves(cells, [Curve(Ink.STAR, [1, end], [0, 5])], 1, end)
    assert len(re.findall(r"[\d,]+", get_lines(cells)[-1])) >= 2


def test_setting_help_wraps_choice_with_hanging_indent():
    *_, first, rest = format_help(Walker(), "body").splitlines()
    assert first.startswith("random     with")
    assert re.match(r" {11}\w", rest)


def test_setting_help_omits_brackets_for_unitless_measure():
    assert format_help(resolve_world_class("xor")(), "objective").endswith("right, error.")


def test_preview_lists_only_settings_used_by_strategy():
    description = PreviewContent.from_champion(
        create_evolved_run(Walker(), 1, strategy="es").champion
    ).description.plain
    assert description.endswith("Search population 64, seed 1, strategy es")


async def test_narrow_header_abbreviates_generation_before_body_and_terrain():
    run = create_evolved_run(Walker(body="quadruped"), 1, evolve_body=True, population=4)
    async with launch_app(run, (80, 24)) as ui:
        await ui.wait_for_text("evolving quadruped on flat · ga", "Gen 1 ")


def test_species_chart_ends_at_current_generation():
    state = create_evolved_run(Walker(), 70, evolve_body=True, population=8).state
    latest = get_current_ancestry(state).diversity_samples[-1]
    assert math.isnan(latest.diversity)  # no diversity sample was due
    assert (latest.generation, set(latest.groups)) == (70, set(state.population.species))
