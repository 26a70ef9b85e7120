"""The dashboard's help text."""

from tests.support.screen_runs import create_body_evolution_run
from tui_evo.ui.screens.dashboard import build_dashboard_guide


def test_guide_reports_champion_gene_count_when_body_evolves():
    run = create_body_evolution_run()
    guide = dict(build_dashboard_guide(run.state))
    assert f"has {run.champion.weights.size} genes" in guide["The brain"]
    body = run.champion.world.body
    assert f"{len(body.masses)} masses, {len(body.links)} links" in guide["The body evolves"]
