import pytest

from tui_evo import UserError
from tui_evo.experiments.job import encode_job, get_build_id, run_job
from tui_evo.experiments.plan import make_plan


def test_run_job_rejects_job_from_another_build():
    [arm] = make_plan({"elites": [1]}, 1, 64, {}).arms
    with pytest.raises(UserError, match=r"but this is 9\.0"):
        run_job(encode_job(arm).replace(get_build_id(), "9.0"), 1)
