"""Compiles for other x86 processors, which numba can select only in a new process."""

import json
import platform

import pytest

from tests.support.golden_scores import GOLDEN_SCORES
from tests.support.runs import run_in_new_process
from tui_evo.jit.lanes import LANES

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")


def test_scores_match_golden_file_without_avx_and_with_other_lane_count():
    code = (
        "import json, numba.core.codegen, numba.core.config as config;"
        f"config.CPU_FEATURES = {'' if LANES == 32 else '+avx512f'!r};"
        "import tui_evo.jit.lanes as lanes; config.CPU_FEATURES = '';"
        f"assert lanes.LANES != {LANES};"
        "from tests.support.golden_scores import compute_scores;"
        "print(json.dumps(compute_scores()))"
    )
    output = run_in_new_process(code, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="")
    assert json.loads(output) == GOLDEN_SCORES


def test_world_file_sense_and_step_vectorize_without_avx512(tmp_path):
    # LLVM reports only what it compiles, so the cache must be empty.
    code = (
        "import os, llvmlite.binding as llvm; os.dup2(1, 2);"
        "llvm.set_option('', '--pass-remarks=loop-vectorize');"
        "from tui_evo import load_world;"
        "world = load_world('benchmarks/kit_worlds/cartpole.py');"
        "world.evaluate([[0] * world.genome_size])"
    )
    zen3_environment = {"NUMBA_CPU_NAME": "znver3", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    remarks = run_in_new_process(code, XDG_CACHE_HOME=str(tmp_path), **zen3_environment)
    assert remarks.count("vectorization width: 4, interleaved count: 2") == 2
