"""One run of an experiment. Jobs and results are sent between processes and hosts as JSON."""

from pathlib import Path
from typing import Any

import msgspec

from tui_evo.errors import FileError, UserError
from tui_evo.experiments.plan import Arm
from tui_evo.parallel.threads import Threads
from tui_evo.run import Run
from tui_evo.sources import __version__, compute_source_digest
from tui_evo.worlds.base import World
from tui_evo.worlds.registry import deserialize_world, get_stored_name, serialize_world
from tui_evo.worlds.world_file import FileWorld, Sources, open_sources

CURVE_POINTS = 50  # the maximum number of intervals in a learning curve


class Job(msgspec.Struct):
    """Everything that a worker needs to run one arm, apart from the seed."""

    build: str  # the sender's `get_build_id()`
    world: dict[str, Any]
    settings: dict[str, Any]
    trials: int
    source: tuple[str, Sources] | None  # a world file's path and content, which workers may lack
    until_solved: bool = False


class JobResult(msgspec.Struct):
    """The result of one job with one seed."""

    curve: list[float]  # the champion's fitness at each of `compute_checkpoints`
    seconds: float
    champion: dict[str, Any] | None  # from `Champion.to_document`
    solved: int | None = None  # the trials to the first solution
    test: dict[str, Any] | None = None  # the champion's `ScoreEstimate`, as JSON


def get_build_id() -> str:
    """Return the version with a digest of the source code. Equal IDs give equal results."""
    return f"{__version__}+{compute_source_digest('.')[:8]}"


def encode_job(arm: Arm) -> str:
    """Return the `Job` for `arm`, as JSON."""
    world = arm.world
    job = Job(
        build=get_build_id(),
        world=serialize_world(world),
        settings=dict(arm.settings),
        trials=arm.trials,
        source=(str(world.path), world.files) if isinstance(world, FileWorld) else None,
        until_solved=arm.until_solved,
    )
    return msgspec.json.encode(job).decode()


def compute_checkpoints(trials: int, population: int) -> list[int]:
    """Return the trial totals after evenly spaced generations, including the first and last."""
    last_index = trials // population - 1
    generations = {1 + last_index * point // CURVE_POINTS for point in range(CURVE_POINTS + 1)}
    return [generation * population for generation in sorted(generations)]


def run_job(job: str, seed: int, threads: int = 1) -> str:
    """Run the JSON-encoded `job` with `seed` on `threads` threads; return a JSON `JobResult`.

    Raises:
        FileError: The run failed. Other user errors are converted, so that all can be pickled.
    """
    try:
        result = _execute_job(msgspec.json.decode(job, type=Job), seed, threads)
    except UserError as error:
        raise FileError(str(error)) from None
    return msgspec.json.encode(result).decode()


def decode_result(encoded_result: str) -> JobResult:
    """Decode the return value of `run_job`."""
    return msgspec.json.decode(encoded_result, type=JobResult)


def _load_world(job: Job) -> World:
    if job.source is None:
        return deserialize_world(job.world, get_stored_name(job.world))
    path, files = job.source
    return deserialize_world(job.world, open_sources(Path(path), files))


def _execute_job(job: Job, seed: int, threads: int) -> JobResult:
    if job.build != get_build_id():
        raise UserError(
            f"a worker has tui-evo {get_build_id()}, but this is {job.build}; "
            "install the same version on both"
        )
    job.settings["seed"] = seed
    run = Run(_load_world(job), threads=threads, **job.settings)
    curve = []
    for checkpoint in compute_checkpoints(job.trials, job.settings["population"]):
        while run.trials < checkpoint and not (job.until_solved and run.state.trials_to_solve):
            champion = run.step().champion
        curve.append(champion.fitness)
    if job.until_solved:
        champion = run.state.solver or champion
    champion.world.validate_policy(champion.batch)
    test = None if job.until_solved else champion.run_test(Threads(threads))
    return JobResult(
        curve=curve,
        seconds=run.state.seconds,
        champion=champion.to_document(),
        solved=run.state.trials_to_solve,
        test=test and test.to_json(),
    )
