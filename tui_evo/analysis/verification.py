"""Verifies champions by rerunning the evolution that their provenance records."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from time import monotonic
from typing import Any, NamedTuple

from tui_evo.arrays import FloatArray
from tui_evo.errors import UserError
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.provenance import Provenance, compute_genome_digest
from tui_evo.evolution.settings import resolve_run_settings
from tui_evo.evolution.state import RunState
from tui_evo.files.paths import PathLike
from tui_evo.parallel.threads import Interrupted
from tui_evo.run import Run
from tui_evo.settings import Number
from tui_evo.sources import __version__
from tui_evo.storage.world_sources import accept_legacy_digests
from tui_evo.worlds.base import World
from tui_evo.worlds.kit.world import KitWorld
from tui_evo.worlds.portability import get_platform_digest, is_platform_dependent
from tui_evo.worlds.registry import (
    GYM_PREFIX,
    SourceChangedError,
    WorldSource,
    deserialize_world,
    resolve_optional_world_class,
    resolve_stored_class,
)

MAX_SECONDS = Number(
    "max_seconds", 300.0, "Refuse a file whose breeding would take longer.", 0.001, 1e9
)
_MIN_ESTIMATE_SECONDS = 0.5  # of evolution, before the total time is extrapolated
# The (release, strategy) pairs that evolve the same bits as this release, except in kit worlds.
# A strategy of None is a champion that was only transferred.
_COMPATIBLE_RELEASES = {("2.0.0", "ga"), ("2.0.0", None)}


class Verdict(StrEnum):
    """The outcome of a verification. The values appear in the command's output."""

    REPRODUCED = "reproduced"
    EDITED = "edited"
    PARENT_MISSING = "bred from a file that was not given"
    NO_RECIPE = "no recipe"
    NOT_CHECKABLE = "cannot be checked here"
    TOO_LONG = "too long"
    UNREADABLE = "unreadable"


class VerificationResult(NamedTuple):
    """The verdict on one champion, and the reason for it if there is one."""

    verdict: Verdict
    reason: str = ""

    @property
    def reproduced(self) -> bool:
        """Whether the verdict is `Verdict.REPRODUCED`."""
        return self.verdict is Verdict.REPRODUCED


class _VerificationError(Exception):
    """Ends a reproduction early with `result`."""

    def __init__(self, verdict: Verdict, reason: str) -> None:
        self.result = VerificationResult(verdict, reason)


def verify(
    *paths: PathLike,
    world: WorldSource | None = None,
    max_seconds: float = MAX_SECONDS.default,
    threads: int | None = None,
) -> list[VerificationResult]:
    """Return a result for each champion file in `paths`, in order.

    Args:
        paths: The champion files. Include the parent of any champion that evolved from a file.
        world: A world file that the champions need, which is executed.
        max_seconds: The time limit for reproducing each champion.
        threads: The thread count, or None for the default.

    Raises:
        UserError: An option is invalid. An unreadable champion file gets a result instead.
    """
    resolve_optional_world_class(world)
    accept_legacy_digests()
    loaded = [_load_champion(path) for path in paths]
    champions = [item for item in loaded if isinstance(item, Champion)]
    verifier = Verifier(champions, max_seconds, threads)
    return [
        verifier.verify_champion(item) if isinstance(item, Champion) else item for item in loaded
    ]


def _load_champion(path: PathLike) -> Champion | VerificationResult:
    try:
        return Champion.load(path)
    except UserError as error:
        return VerificationResult(Verdict.UNREADABLE, str(error))


class Verifier:
    """Verifies champions that may descend from one another, rerunning each provenance once."""

    def __init__(
        self, champions: Iterable[Champion], max_seconds: float, threads: int | None
    ) -> None:
        """Index `champions` as possible parents. See `verify` for the other arguments."""
        self._max_seconds, self._threads = MAX_SECONDS.parse(max_seconds), threads
        self._by_fingerprint: dict[str, list[Champion]] = {}
        for champion in champions:
            self._by_fingerprint.setdefault(champion.fingerprint, []).append(champion)
        self._reproductions: dict[str, Champion | VerificationResult] = {}
        # Failures whose reason already attributes them to an ancestor.
        self._inherited_results: set[VerificationResult] = set()

    def verify_champion(self, champion: Champion) -> VerificationResult:
        """Return whether the provenance of `champion` reproduces it, and its stored scores hold."""
        # Oldest first, to limit the recursion depth.
        for ancestor in reversed(self._list_ancestors(champion)):
            self._verify_provenance(ancestor)
        result = self._verify_provenance(champion)
        if not champion.mismatched_scores or champion.world.name.startswith(GYM_PREFIX):
            return result
        reason = "a stored score is not the true one"
        if champion.provenance is None:  # release 1.0.0 gave scores to diverged simulations
            return VerificationResult(Verdict.NO_RECIPE, reason)
        # A release may correct the scores of a kit world. The others' never change.
        cause = _find_platform_difference(champion.provenance, champion.world)
        if isinstance(champion.world, KitWorld):
            cause = cause or _find_release_difference(champion.provenance, champion.world)
        if cause:
            return VerificationResult(
                Verdict.NOT_CHECKABLE, f"a stored score differs here, and {cause}"
            )
        return (
            result
            if result.verdict is Verdict.EDITED
            else VerificationResult(Verdict.EDITED, reason)
        )

    def _list_ancestors(self, champion: Champion) -> list[Champion]:
        """Return the known ancestors of `champion`, starting with its parent."""
        ancestors = []
        while champion.provenance and (parents := self._get_parents(champion.provenance)):
            champion = parents[0]
            ancestors.append(champion)
        return ancestors

    def _get_parents(self, provenance: Provenance) -> list[Champion]:
        return self._by_fingerprint.get(provenance.stages[0].parent_file or "", [])

    def _verify_provenance(self, champion: Champion) -> VerificationResult:
        """Return whether the provenance of `champion` reproduces it, ignoring its stored scores."""
        if champion.world.name.startswith(GYM_PREFIX):
            return _create_platform_error(champion.world).result
        if champion.provenance is None:
            return VerificationResult(Verdict.NO_RECIPE)
        key = repr(champion.provenance)
        if key not in self._reproductions:
            try:
                self._reproductions[key] = self._reproduce_champion(champion.provenance)
            except _VerificationError as error:
                self._reproductions[key] = error.result
            except UserError as error:
                self._reproductions[key] = VerificationResult(
                    Verdict.EDITED, f"its recipe is impossible: {error}"
                )
        reproduction = self._reproductions[key]
        result = (
            reproduction
            if isinstance(reproduction, VerificationResult)
            else _compare_champions(champion, reproduction)
        )
        if result.verdict is Verdict.EDITED and (cause := _explain_mismatch(champion.provenance)):
            return VerificationResult(
                Verdict.NOT_CHECKABLE, f"it is not reproduced here, and {cause}"
            )
        return result

    def _reproduce_champion(self, provenance: Provenance) -> Champion:
        """Run every stage of `provenance`, and return the resulting champion."""
        worlds = [_load_stage_world(stage) for stage in provenance.stages]
        champion, seconds = self._get_verified_parent(provenance), 0.0
        for stage, world in zip(provenance.stages, worlds, strict=True):
            if stage.settings is None:
                champion = champion and champion.transfer_to_world(world)
                continue
            settings = resolve_run_settings(world, stage.settings)
            run = Run(world, ancestor=champion, threads=self._threads, **settings)
            self._run_stage(run, stage, seconds)
            champion, seconds = _select_champion(run.state, stage), seconds + run.state.seconds
        if champion is None:
            raise UserError("it breeds nothing")
        return champion

    def _get_verified_parent(self, provenance: Provenance) -> Champion | None:
        """Return the parent that `provenance` names, if any. Raise if it is missing or fails."""
        if (fingerprint := provenance.stages[0].parent_file) is None:
            return None
        results = {
            candidate: self._verify_provenance(candidate)
            for candidate in self._get_parents(provenance)
        }
        if not results:
            raise _VerificationError(
                Verdict.PARENT_MISSING, f"give that file too ({fingerprint[:8]})"
            )
        parent = max(results, key=lambda candidate: results[candidate].reproduced)
        result = results[parent]
        if result.reproduced:
            return parent
        if result not in self._inherited_results:
            reason = ": ".join(filter(None, ("in what it was bred from", result.reason)))
            self._inherited_results.add(result := VerificationResult(result.verdict, reason))
        raise _VerificationError(*result)

    def _run_stage(self, run: Run, stage: Provenance, used_seconds: float) -> None:
        """Step `run` through `stage`. Raise if the elapsed or estimated time exceeds the limit."""
        changes = {entry.generation: entry.settings for entry in stage.changes}
        while run.generation < stage.generations:
            if change := changes.get(run.generation + 1):
                run.configure(**change)
            run.compile_kernels()
            time_limit, elapsed = self._max_seconds - used_seconds, run.state.seconds
            is_estimate_over_limit = (
                elapsed > _MIN_ESTIMATE_SECONDS
                and elapsed / run.generation * stage.generations > time_limit
            )
            if is_estimate_over_limit or not _step_with_timeout(run, time_limit - elapsed):
                raise _VerificationError(
                    Verdict.TOO_LONG,
                    f"{stage.generations:,} generations would take more than the limit of "
                    f"{self._max_seconds:g} s; {MAX_SECONDS.flag} raises it",
                )


def _step_with_timeout(run: Run, seconds: float) -> bool:
    """Run one generation, and return whether it finished within `seconds`."""
    deadline = monotonic() + seconds
    try:
        run.step(lambda: monotonic() > deadline)
    except Interrupted:
        return False
    return seconds > 0


def _find_release_difference(stage: Provenance, world: World | None) -> str | None:
    """Return why another release may explain a mismatch, or None."""
    strategy = (stage.settings or {}).get("strategy")
    is_built_in = not isinstance(world, KitWorld | None)
    is_unchanged = is_built_in and (stage.release, strategy) in _COMPATIBLE_RELEASES
    if is_unchanged or stage.release in ("", __version__):
        return None
    return f"it names release {stage.release}, while this is {__version__}"


def _find_platform_difference(stage: Provenance, world: World) -> str | None:
    """Return why another platform may explain a mismatch, or None."""
    if stage.platform == get_platform_digest():
        return None
    if world.is_bit_reproducible and not is_platform_dependent(world):
        return None
    return f"the bits of {world.name} may depend on the machine that bred it, such as its libm"


def _explain_mismatch(provenance: Provenance) -> str | None:
    """Return why an unedited `provenance` may give a different champion here, or None."""
    for stage in provenance.stages:
        try:
            world = _load_stage_world(stage)
        except UserError, _VerificationError:
            cause = _find_release_difference(stage, None)
        else:
            cause = _find_release_difference(stage, world)
            cause = cause or _find_platform_difference(stage, world)
        if cause:
            return cause
    return None


def _create_platform_error(world: World) -> _VerificationError:
    return _VerificationError(
        Verdict.NOT_CHECKABLE, f"the bits of {world.name} depend on the machine"
    )


def _load_stage_world(stage: Provenance) -> World:
    try:
        world_class = resolve_stored_class(stage.world)
    except SourceChangedError as error:
        reason = (
            f"it was bred in an earlier version of {error.file_name}; give that with --world too"
        )
        raise _VerificationError(Verdict.NOT_CHECKABLE, reason) from None
    except UserError as error:
        raise _VerificationError(Verdict.PARENT_MISSING, f"in its recipe, {error}") from None
    try:
        world = deserialize_world(stage.world, world_class)
    except SourceChangedError as error:
        raise _VerificationError(Verdict.NOT_CHECKABLE, f"in its recipe, {error}") from None
    if world.name.startswith(GYM_PREFIX):
        raise _create_platform_error(world)
    return world


def _select_champion(state: RunState, stage: Provenance) -> Champion | None:
    """Return the individual of `state` that `stage` identifies, or else the run's champion."""
    if stage.creature is None or state.champion is None:
        return state.champion
    for genome in _iter_candidate_genomes(state):
        if compute_genome_digest(genome) == stage.creature:
            # An empty archive cell holds zeros, which are not a valid body.
            state.encoding.validate_genomes(genome[None])
            return state.create_champion(genome, state.generation)
    raise _VerificationError(
        Verdict.EDITED, f"generation {state.generation:,} has no such creature"
    )


def _iter_candidate_genomes(state: RunState) -> Iterator[FloatArray]:
    """Yield every genome that can be saved as a champion of the current generation."""
    assert state.champion
    yield state.encoding.encode_phenotype(state.champion.phenotype)
    if state.population:
        yield from state.population.genomes
        yield from state.strategy.get_parent_pool(state.strategy_state, state.population)


def _compare_champions(champion: Champion, reproduction: Champion) -> VerificationResult:
    actual, expected = _get_comparable_fields(champion), _get_comparable_fields(reproduction)
    if differing := [name for name in actual if actual[name] != expected[name]]:
        return VerificationResult(
            Verdict.EDITED, f"not as its recipe gives: {', '.join(differing)}"
        )
    return VerificationResult(Verdict.REPRODUCED)


def _get_comparable_fields(champion: Champion) -> dict[str, Any]:
    world, baseline = champion.world, champion.baseline
    return {
        "world": (type(world), {**world.settings, "body": None}),
        "body": world.settings.get("body"),
        "brain": (champion.brain.type_name, champion.brain.settings),
        "weights": champion.brain.genome_to_json(champion.weights),
        "generation": champion.generation,
        "baseline": (baseline.body, baseline.to_json() | {"fitness": None}),
        "settings": {
            name: value for name, value in champion.run_settings.items() if value is not None
        },
    }
