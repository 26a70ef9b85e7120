"""The best individual of a run, and its JSON file format (see docs/reference/formats.md)."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePath
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from tui_evo.errors import SettingError, UserError, wrap_file_errors
from tui_evo.evolution.phenotype import EvaluatedPhenotype, apply_stored_body, evaluate_phenotype
from tui_evo.evolution.provenance import GenerationNumber, Provenance, compute_digest
from tui_evo.files.paths import PathLike, is_stream
from tui_evo.files.reading import (
    convert_document,
    normalize_json,
    parse_json,
    read_bytes,
    require_format,
)
from tui_evo.files.writing import write_json
from tui_evo.networks.base import NetworkSpec
from tui_evo.networks.registry import network_from_json, network_to_json, reorder_genome
from tui_evo.networks.spaces import SpaceNames
from tui_evo.sources import __version__
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.worlds.base import World
from tui_evo.worlds.portability import get_platform_digest, get_provenance_platform
from tui_evo.worlds.registry import (
    WorldSource,
    deserialize_world,
    is_user_code,
    resolve_optional_world_class,
    serialize_world,
    suggest_transfer,
)

VERSION = 3  # of the file format
MAX_TITLE_LENGTH = 200
_EXPORT_SUFFIXES = ".py", ".c", ".gif", ".csv"
_OTHER_SUFFIXES = ".run", ".png", ".svg", ".jpg", ".mp4", ".xml", ".npz", ".npy", ".pkl", ".zip"


class _StoredIndividual(msgspec.Struct):
    """The keys that all individuals have. The network class reads the genome's keys."""

    generation: GenerationNumber = 1
    fitness: Any = None


class _StoredBaseline(_StoredIndividual):
    body: dict[str, Any] | None = None  # None if it is the champion's body


class _ChampionDocument(msgspec.Struct):
    world: dict[str, Any]
    champion: _StoredIndividual
    baseline: _StoredBaseline
    brain: dict[str, Any] = {}
    ports: SpaceNames | None = None
    settings: Any = None
    title: Any = None
    recipe: Provenance | None = None


@dataclass(frozen=True, eq=False)
class Champion(EvaluatedPhenotype):
    """The fittest individual of a run.

    Attributes:
        baseline: The fittest individual of generation 1.
        run_settings: The settings of the run that produced it. They are only informational.
        title: The title in its file, if any.
        provenance: The data that reproduces it, if known.
        stored_scores: The fitness values in its file, keyed by "champion" and "baseline".
        is_from_file: Whether it was read from a champion document.
    """

    baseline: EvaluatedPhenotype
    run_settings: Mapping[str, Any] = field(default_factory=dict)
    title: str = ""
    provenance: Provenance | None = None
    stored_scores: Mapping[str, float] = field(default_factory=dict)
    is_from_file: bool = False

    @classmethod
    def from_phenotypes(
        cls,
        best: EvaluatedPhenotype,
        baseline: EvaluatedPhenotype,
        run_settings: Mapping[str, Any] | None = None,
        provenance: Provenance | None = None,
    ) -> Champion:
        """Return `best` as a champion with `baseline`. Neither is evaluated again."""
        return cls(
            *best.phenotype,
            best.fitness,
            best.generation,
            baseline,
            run_settings or {},
            provenance=provenance,
        )

    @classmethod
    def from_weights(
        cls,
        world: World,
        weights: ArrayLike,
        baseline: ArrayLike | None = None,
        *,
        brain: NetworkSpec | None = None,
    ) -> Champion:
        """Evaluate `weights` in `world`, and return them as a champion.

        Args:
            world: The world to evaluate in.
            weights: The champion's weights, of shape (genome_size,).
            baseline: The baseline's weights. By default the champion is its own baseline.
            brain: The network that the weights belong to. The default is the world's.

        Raises:
            SettingError: The weights are invalid, or the champion's fitness is not finite.
        """
        network = brain or world.default_network
        best = evaluate_phenotype(world, network, weights, 1, "champion")
        if math.isnan(best.fitness):
            raise SettingError("the champion's trial has no finite score")
        if baseline is None:
            return cls.from_phenotypes(best, best)
        evaluated_baseline = evaluate_phenotype(world, network, baseline, 1, "baseline")
        return cls.from_phenotypes(best, evaluated_baseline)

    @classmethod
    def load(cls, path: PathLike, *, world: WorldSource | None = None) -> Champion:
        """Read the champion file `path`, and evaluate its champion and baseline again.

        Args:
            path: The champion file.
            world: The world or its source file, if that is user code and is not yet loaded.

        Raises:
            UserError: The file is unreadable or invalid, or its world is unavailable.
        """
        world_class = resolve_optional_world_class(world)
        with wrap_file_errors(path), suggest_transfer(path):
            return cls.from_document(parse_json(read_bytes(path)), world_class)

    @classmethod
    def from_document(cls, document: object, world_source: WorldSource | None = None) -> Champion:
        """Return the champion in the parsed JSON `document`, as `load` does for a file."""
        require_format(document, "champion", VERSION)
        stored = convert_document(document, _ChampionDocument)
        world = deserialize_world(stored.world, world_source)
        best = _read_individual(world, stored, document, "champion")
        baseline_world = _create_baseline_world(world, stored.baseline)
        baseline = _read_individual(baseline_world, stored, document, "baseline")
        world.validate_policy(best.batch)
        items = stored.settings.items() if isinstance(stored.settings, dict) else ()
        settings = {name: value for name, value in items if isinstance(value, str | int | float)}
        scores = {"champion": stored.champion.fitness, "baseline": stored.baseline.fitness}
        return replace(
            cls.from_phenotypes(best, baseline, settings, stored.recipe),
            title=stored.title[:MAX_TITLE_LENGTH] if isinstance(stored.title, str) else "",
            stored_scores={
                role: _to_float(score) for role, score in scores.items() if score is not None
            },
            is_from_file=True,
        )

    @property
    def mismatched_scores(self) -> dict[str, float]:
        """The items of `stored_scores` that differ from the evaluated fitness."""
        actual = {"champion": self.fitness, "baseline": self.baseline.fitness}
        return {role: score for role, score in self.stored_scores.items() if score != actual[role]}

    @property
    def fingerprint(self) -> str:
        """The digest that `Provenance.parent_file` refers to. It ignores the title and scores."""
        individuals = [each.to_json() | {"fitness": None} for each in (self, self.baseline)]
        content = network_to_json(self.brain), individuals, msgspec.to_builtins(self.provenance)
        return compute_digest(json.dumps(normalize_json(content), sort_keys=True).encode())

    def to_document(self) -> dict[str, Any]:
        """Return the content of the champion file, as JSON-compatible values."""
        baseline, body = self.baseline.to_json(), self.baseline.body
        if body and (body != self.body or self.run_settings.get(EVOLVE_BODY.name)):
            baseline["body"] = body.to_json()
        world = serialize_world(self.world)
        stages = self.provenance.stages if self.provenance else []
        has_user_world = any(map(is_user_code, [world, *(stage.world for stage in stages)]))
        return {
            "format": "tui-evo-champion",
            "version": VERSION if has_user_world else 2,  # version 3 only affects user worlds
            **({"title": self.title} if self.title else {}),
            "world": world,
            "brain": network_to_json(self.brain),
            **({"ports": asdict(self.brain.spaces.names)} if self.world.inputs else {}),
            "settings": dict(self.run_settings),
            "champion": self.to_json(),
            "baseline": baseline,
            **({"recipe": msgspec.to_builtins(self.provenance)} if self.provenance else {}),
        }

    def save(self, path: PathLike) -> None:
        """Write the champion file `path` atomically.

        If this overwrites the champion's parent, the parent's provenance is embedded, so that the
        champion remains verifiable.

        Raises:
            UserError: The suffix names another format, the world cannot be serialized, or the
                write fails.
        """
        require_champion_suffix(path)
        provenance = self.provenance
        if provenance and self.mismatched_scores:  # the new scores come from this platform
            provenance = provenance.restrict_to_platform(get_platform_digest())
        if provenance and (parent := _read_parent_provenance(path, provenance)):
            provenance = provenance.prepend_parent(parent)
        write_json(path, replace(self, provenance=provenance).to_document())

    def transfer_to_world(self, world: World) -> Champion:
        """Return the same network evaluated in `world`, as its own baseline.

        Weights are matched to observations and actions by name.

        Raises:
            SettingError: `world` has other observation or action names.
        """
        self.brain.spaces.names.apply_to(world.spaces)  # raises if the names differ
        network = replace(self.brain, spaces=world.spaces)
        weights = reorder_genome(self.brain, self.weights, network)
        transferred = Champion.from_weights(world, weights, brain=network)
        return replace(transferred, provenance=create_provenance(world, None, self))


def require_champion_suffix(path: PathLike) -> None:
    """Raise SettingError if the suffix of `path` names a format other than JSON."""
    suffix = PurePath(path).suffix.lower()
    if suffix in (*_EXPORT_SUFFIXES, *_OTHER_SUFFIXES):
        hint = f", and 'tui-evo export' converts that to {suffix}"
        raise SettingError(
            f"{path}: a champion file is JSON, not {suffix}; use the suffix .json"
            f"{hint if suffix in _EXPORT_SUFFIXES else ''}"
        )


def create_provenance(
    world: World, settings: Mapping[str, Any] | None, parent: Champion | None
) -> Provenance | None:
    """Return the provenance of a new run, or None if `world` cannot be serialized.

    Args:
        world: The run's world.
        settings: The run's settings, or None for a transfer of `parent` without evolution.
        parent: The champion that the run starts from, if any. Its provenance is embedded unless
            it comes from a file or is too large; then its fingerprint is recorded instead.
    """
    try:
        stored_world = serialize_world(world)
    except SettingError:
        return None
    provenance = Provenance(
        stored_world,
        None if settings is None else dict(settings),
        release=__version__,
        platform=get_provenance_platform(world),
    )
    if parent is None:
        return provenance
    if parent.provenance and not parent.is_from_file:
        provenance = provenance.prepend_parent(parent.provenance)
    if provenance.parent:
        return provenance
    return msgspec.structs.replace(provenance, parent_file=parent.fingerprint)


def _read_parent_provenance(path: PathLike, provenance: Provenance) -> Provenance | None:
    """Return the provenance of the parent file of `provenance`, if `path` contains it.

    `path` may be the parent file itself, or a descendant that overwrote and embedded it.
    """
    parent_fingerprint = provenance.stages[0].parent_file
    if parent_fingerprint is None or is_stream(path):
        return None
    try:
        existing = Champion.load(path)
    except UserError:
        return None
    if existing.fingerprint == parent_fingerprint:
        return existing.provenance
    stages = existing.provenance.stages if existing.provenance else []
    return next((stage.parent for stage in stages if stage.parent_file == parent_fingerprint), None)


def _to_float(value: object) -> float:
    """Return the JSON `value` as a float, or else NaN, which equals no fitness."""
    with suppress(OverflowError):
        if isinstance(value, int | float):
            return float(value)
    return math.nan


def _create_baseline_world(world: World, baseline: _StoredBaseline) -> World:
    try:
        return world if baseline.body is None else apply_stored_body(world, baseline.body)
    except UserError as error:
        raise UserError(f"in baseline.body, {error}") from None


def _read_individual(
    world: World, stored: _ChampionDocument, document: object, role: str
) -> EvaluatedPhenotype:
    """Evaluate `document[role]`, with its weights reordered for the spaces of `world`."""
    network = stored_network = network_from_json(world.spaces, stored.brain)
    if stored.ports:
        stored_network = replace(network, spaces=stored.ports.apply_to(world.spaces))
    genome = _read_genome(stored_network, document, role)
    if stored_network != network and np.shape(genome) == (stored_network.genome_size,):
        with np.errstate(over="ignore"):
            genome = np.asarray(genome, np.float32)
        stored_network.validate_genomes(genome[None])
        genome = reorder_genome(stored_network, genome, network)
    return evaluate_phenotype(world, network, genome, getattr(stored, role).generation, role)


def _read_genome(network: NetworkSpec, document: Any, role: str) -> ArrayLike:
    try:
        return network.genome_from_json(document[role])
    except SettingError as error:
        raise SettingError(f"the {role}'s {error}") from None
    except UserError as error:
        raise UserError(f"in the {role}, {error}") from None
