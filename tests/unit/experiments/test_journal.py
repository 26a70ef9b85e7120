import json

from tests.support.saved_runs import redirect_journals
from tui_evo.experiments.job import JobResult
from tui_evo.experiments.journal import ResultJournal


def test_concurrent_experiments_keep_separate_journals(monkeypatch, tmp_path):
    redirect_journals(monkeypatch, tmp_path)
    job = json.dumps({"trials": 100})
    result = JobResult([1.0], 0.1, None)
    with ResultJournal([job], 5) as finished, ResultJournal([job], 5) as interrupted:
        finished.write(0, 1, result)
        interrupted.write(0, 2, result)
        finished.discard()
    for number in range(40):
        with ResultJournal([json.dumps({"trials": number})], 5) as other:
            other.write(0, 1, result)
    with ResultJournal([job], 5) as resumed:
        assert list(resumed.read()) == [(0, 2, result)]
        resumed.discard()
        assert not list(resumed.read())
