"""Reads and writes a run's complete state (see docs/reference/formats.md)."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from tui_evo.arrays import FloatArray
from tui_evo.errors import UserError, wrap_file_errors
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.history import (
    HISTOGRAM_BINS,
    MAX_RECENT_POINTS,
    MAX_RECORDS,
    History,
    HistoryPoint,
    Individual,
)
from tui_evo.evolution.phenotype import EvaluatedPhenotype
from tui_evo.evolution.provenance import GenerationNumber, Provenance, StoredSettings
from tui_evo.evolution.settings import resolve_run_settings
from tui_evo.evolution.state import RunState, Solution
from tui_evo.files.paths import PathLike
from tui_evo.files.reading import convert_document, require_format
from tui_evo.files.writing import open_atomic
from tui_evo.genomes import Encoding
from tui_evo.networks.spaces import SpaceNames
from tui_evo.storage.migration import discard_diverged_scores
from tui_evo.storage.run_archive import (
    MAX_STORED_INTEGER,
    ROLES,
    RunArchive,
    find_distinct_bodies,
    get_weights_member,
    open_archive,
    read_ancestry,
    read_phenotype,
    require_valid,
    serialize_ancestry,
    write_archive,
)
from tui_evo.strategies import create_encoding
from tui_evo.strategies.base import EvaluatedPopulation, Strategy
from tui_evo.worlds.base import World
from tui_evo.worlds.registry import (
    SourceChangedError,
    WorldSource,
    deserialize_world,
    resolve_optional_world_class,
    serialize_world,
    suggest_transfer,
)

VERSION = 3  # of the file format
_MAX_FLOAT32 = np.finfo(np.float32).max


class RunHeader(msgspec.Struct):
    """The JSON member of a run file, apart from its "format" key. Field names are file keys."""

    world: dict[str, Any]
    settings: dict[str, Any]
    generation: GenerationNumber
    trials: Annotated[int, msgspec.Meta(ge=0)]
    seconds: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    stride: Annotated[int, msgspec.Meta(ge=1, le=2**60)]  # `History.stride`
    bred_with: StoredSettings  # `Champion.run_settings`
    best: str  # the champion's formatted score, for listings
    earlier_generations: GenerationNumber = 0
    solved: Annotated[int, msgspec.Meta(ge=1)] | None = None  # `RunState.trials_to_solve`
    bodies: dict[str, dict[str, Any]] = {}  # by role; see `find_distinct_bodies`
    recipe: Provenance | None = None
    champion_recipe: Provenance | None = None
    ports: SpaceNames | None = None  # only for a world that is user code
    version: int = VERSION


def write_run(path: PathLike, state: RunState, *, durable: bool = True) -> int:
    """Write `state` to `path` atomically, and return the file's size in bytes.

    If `durable` is false, the file is not synchronized to disk.
    """
    world, champion, history = state.world, state.champion, state.history
    population, encoding = state.population, state.encoding
    distinct = find_distinct_bodies(state)
    header = RunHeader(
        world=serialize_world(world),
        settings=dict(state.settings),
        generation=state.generation,
        trials=state.trials,
        seconds=state.seconds,
        stride=history.stride,
        bred_with=dict(champion.run_settings) if champion else {},
        best=champion.describe_score() if champion else "",
        earlier_generations=state.earlier_generations,
        solved=state.trials_to_solve,
        bodies={role: each.body.to_json() for role, each in distinct.items() if each.body},
        recipe=state.provenance,
        champion_recipe=champion.provenance if champion else None,
        ports=world.spaces.names if world.inputs else None,
    )
    individuals = []  # the champion, the baseline, and the hall of fame
    if champion:
        baseline, genome = champion.baseline, encoding.encode_phenotype(champion.phenotype)
        individuals.append(Individual(genome, champion.fitness, champion.generation))
        if "baseline" not in distinct:  # otherwise the champion's genome is a placeholder
            genome = encoding.encode_phenotype(baseline.phenotype)
        individuals.append(Individual(genome, baseline.fitness, baseline.generation))
    individuals += history.hall_of_fame
    strategy_arrays = state.strategy.serialize_state(state.strategy_state)
    arrays = {
        "creatures.f8": np.array([(each.generation, each.fitness) for each in individuals]),
        "weights.f4": np.array([each.genome for each in individuals]),
        "recent.f8": np.array(history.recent),
        "older.f8": np.array(history.older),
        "records.f8": np.array(history.records),
        "first_flock.f4": np.empty(0) if state.initial_sample is None else state.initial_sample,
        "genomes.f4": population.genomes if population else np.empty(0),
        "scores.f8": population.scores if population else np.empty(0),
        **{f"memory/{name}.f{array.itemsize}": array for name, array in strategy_arrays.items()},
        **{get_weights_member(role): each.weights for role, each in distinct.items()},
        **serialize_ancestry(state),
    }
    if population and population.selection_scores is not None:
        arrays["selection.f8"] = population.selection_scores
    if population and population.species is not None:
        arrays["species.f8"] = population.species
    if state.behavior_histogram is not None:
        arrays["flood.f4"] = state.behavior_histogram
    if state.solution:
        solver = state.solution.solver
        arrays["solver.f8"] = np.array([(solver.generation, solver.fitness)])
        arrays["solver_weights.f4"] = solver.genome[None]
    document = {"format": "tui-evo-run", **msgspec.to_builtins(header)}
    with open_atomic(path, durable=durable) as file:
        write_archive(file, document, arrays)
        return file.tell()


def create_preview(state: RunState) -> RunState:
    """Return `state` reduced to what `tui-evo watch` displays. The result cannot be resumed."""
    sample = state.population and state.population.sample_by_rank(state.world.display_sample_size)
    history = state.history._replace(hall_of_fame=(), records=())
    return state._replace(population=sample, strategy_state=None, history=history, ancestry=None)


def read_header(path: PathLike) -> RunHeader:
    """Return the header of the run file `path` without loading its world, or raise FileError."""
    with wrap_file_errors(path), open_archive(path) as archive:
        return _parse_header(archive)


def read_run(
    path: PathLike, *, complete: bool = True, world_source: WorldSource | None = None
) -> RunState:
    """Return the state in a run file.

    Args:
        path: The run file.
        complete: If false, the file may be a preview, and the result is only valid for display.
        world_source: The world or its source file, if that is user code and is not yet loaded.

    Raises:
        UserError: The file is unreadable or damaged, or its world is unavailable or changed.
    """
    world_class = resolve_optional_world_class(world_source)
    with wrap_file_errors(path), suggest_transfer(path), open_archive(path) as archive:
        header = _parse_header(archive)
        world = deserialize_world(header.world, world_class)
        if header.ports and header.ports != world.spaces.names:
            header.ports.apply_to(world.spaces)  # raises if a name was added or removed
            raise SourceChangedError("the order of its senses or controls", type(world))
        return _read_state(archive, header, world, complete=complete)


def read_champion(path: PathLike, world: World) -> Champion | None:
    """Return the champion in the run file `path`, decoded for `world`, with its stored scores."""
    with open_archive(path) as archive:
        return _read_state(archive, _parse_header(archive), world, complete=False).champion


def _parse_header(archive: RunArchive) -> RunHeader:
    document = archive.read_document()
    require_format(document, "run", VERSION)
    return convert_document(document, RunHeader)


def _read_state(
    archive: RunArchive, header: RunHeader, world: World, *, complete: bool
) -> RunState:
    settings = resolve_run_settings(world, header.settings)
    encoding = create_encoding(world, settings)
    individuals = _read_individuals(archive, "creatures", "weights", encoding)
    require_valid(len(individuals) > 1 or not (individuals or header.generation), "the champion")
    champion = None
    if individuals:
        best, baseline = (
            _decode_individual(archive, header, role, individual, encoding)
            for role, individual in zip(ROLES, individuals[:2], strict=True)
        )
        champion = Champion.from_phenotypes(
            best, baseline, header.bred_with, header.champion_recipe
        )
    history = History(
        recent=_read_points(archive, "recent", MAX_RECENT_POINTS),
        older=_read_points(archive, "older", MAX_RECENT_POINTS),
        stride=header.stride,
        records=_read_points(archive, "records", MAX_RECORDS),
        hall_of_fame=tuple(individuals[2:]),
    )
    sample = _read_genomes(archive, "first_flock", -1, encoding)[: world.display_sample_size]
    population_size = settings["population"] if header.generation else 0
    state = RunState(
        encoding,
        settings,
        champion,
        generation=header.generation,
        trials=header.trials,
        seconds=header.seconds,
        history=history,
        population=_read_population(archive, population_size if complete else -1, encoding),
        initial_sample=sample if len(sample) else None,
        earlier_generations=header.earlier_generations,
        solution=_read_solution(archive, header, encoding),
        behavior_histogram=_read_behavior_histogram(archive),
        provenance=header.recipe,
    )
    if complete and header.generation:
        state = state._replace(strategy_state=_read_strategy_state(archive, state.strategy))
        state = state._replace(ancestry=read_ancestry(archive, state))
    return discard_diverged_scores(state) if complete and header.version == 1 else state


def _decode_individual(
    archive: RunArchive, header: RunHeader, role: str, individual: Individual, encoding: Encoding
) -> EvaluatedPhenotype:
    if role in header.bodies:
        phenotype = read_phenotype(archive, role, header.bodies[role], encoding)
    else:
        phenotype = encoding.decode_genome(individual.genome)
    return EvaluatedPhenotype(*phenotype, individual.fitness, individual.generation)


def _read_solution(archive: RunArchive, header: RunHeader, encoding: Encoding) -> Solution | None:
    if header.solved is None:
        return None
    solvers = _read_individuals(archive, "solver", "solver_weights", encoding)
    require_valid(len(solvers) == 1 and header.solved <= header.trials, "solver")
    require_valid(1 <= solvers[0].generation <= header.generation, "solver")
    return Solution(header.solved, solvers[0])


def _read_behavior_histogram(archive: RunArchive) -> FloatArray | None:
    if "flood.f4" not in archive:
        return None
    histogram = archive.read_array("flood.f4", HISTOGRAM_BINS, HISTOGRAM_BINS)
    require_valid(0 <= histogram.min() <= histogram.max() < np.inf, "flood")
    return histogram


def _read_individuals(
    archive: RunArchive, table_name: str, genomes_name: str, encoding: Encoding
) -> Sequence[Individual]:
    rows = archive.read_array(f"{table_name}.f8", -1, 2)
    generations, scores = rows.T
    is_in_range = (abs(generations) < MAX_STORED_INTEGER).all() and not np.isinf(scores).any()
    require_valid(len(rows) <= MAX_RECORDS and is_in_range, table_name)
    genomes = _read_genomes(archive, genomes_name, len(rows), encoding)
    return [
        Individual(genome, fitness, int(generation))
        for genome, (generation, fitness) in zip(genomes, rows.tolist(), strict=True)
    ]


def _read_points(archive: RunArchive, name: str, max_count: int) -> tuple[HistoryPoint, ...]:
    rows = archive.read_array(f"{name}.f8", -1, 4)
    is_in_range = (abs(rows[:, 0]) < MAX_STORED_INTEGER).all() and np.isfinite(rows).all()
    require_valid(len(rows) <= max_count and is_in_range, name)
    return tuple(HistoryPoint(int(row[0]), *row[1:]) for row in rows.tolist())


def _read_population(
    archive: RunArchive, expected_size: int, encoding: Encoding
) -> EvaluatedPopulation | None:
    genomes = _read_genomes(archive, "genomes", expected_size, encoding)
    size = len(genomes)
    if not size:
        return None
    population = EvaluatedPopulation.from_scores(genomes, archive.read_array("scores.f8", size))
    if "selection.f8" in archive:
        population = population._replace(selection_scores=archive.read_array("selection.f8", size))
    if "species.f8" in archive:
        labels = archive.read_array("species.f8", size)
        require_valid((abs(labels) < MAX_STORED_INTEGER).all(), "species")
        population = population._replace(species=labels.astype(np.int64))
    return population


def _read_strategy_state(archive: RunArchive, strategy: Strategy) -> Any:
    """Return the stored state of `strategy`; raise UserError if it violates the state's spec."""
    arrays = {}
    for name, spec in strategy.get_state_spec().items():
        if f"memory/{name}.f8" in archive:
            array = archive.read_array(f"memory/{name}.f8", *spec.shape)
        elif f"memory/{name}.f4" in archive or spec.required:
            # Scores were float32 up to release 2.0.0, and could overflow to +inf.
            array = np.minimum(archive.read_array(f"memory/{name}.f4", *spec.shape), _MAX_FLOAT32)
        else:
            array = spec.create_default()
        arrays[name] = array.astype(spec.dtype, copy=False)
        require_valid(spec.is_in_range(arrays[name]), name)
    strategy_state = strategy.deserialize_state(arrays)
    for name, genomes in strategy.get_stored_genomes(strategy_state).items():
        _validate_genomes(genomes, name, strategy.encoding)
    return strategy_state


def _read_genomes(archive: RunArchive, name: str, count: int, encoding: Encoding) -> FloatArray:
    genomes = archive.read_array(f"{name}.f4", count, encoding.genome_size)
    _validate_genomes(genomes, name, encoding)
    return genomes


def _validate_genomes(genomes: FloatArray, name: str, encoding: Encoding) -> None:
    try:
        encoding.validate_genomes(genomes)
    except UserError:
        require_valid(False, name)
