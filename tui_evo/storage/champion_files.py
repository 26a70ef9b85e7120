"""Finds, renames and opens champion files, including those whose world has been edited."""

import ast
import math
import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import combinations, permutations, product
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tui_evo.errors import UserError, escape_unprintable, quote_value, wrap_file_errors
from tui_evo.evolution.champion import Champion
from tui_evo.files.paths import PathLike, expand_user_path
from tui_evo.files.reading import RUN_FILE, convert_document, parse_json, read_bytes
from tui_evo.networks.neat_layout import FIRST_HIDDEN_ID, FIRST_OUTPUT_ID
from tui_evo.networks.registry import reorder_genome
from tui_evo.networks.spaces import SpaceNames
from tui_evo.sources import PACKAGE_DIRECTORY
from tui_evo.storage.run_file import read_champion, read_header
from tui_evo.storage.world_sources import accept_legacy_digests, find_legacy_source
from tui_evo.worlds.base import World
from tui_evo.worlds.registry import (
    WORLD,
    WORLDS,
    SourceChangedError,
    create_with_stored_settings,
    get_stored_name,
    get_world_reference,
    is_user_code,
    require_unchanged,
    serialize_world,
    suggest_transfer,
)
from tui_evo.worlds.world_file import WORLD_FILE_SUFFIX, is_world_file

DATA_SUFFIXES = ".json", ".xml", ".npz"  # of champion and body files
_MAX_ORDERINGS = 2000  # evaluated to recover the weight order of a file without names
_SCORE_TOLERANCE = 1e-4  # relative; another summation order changes a score's last bits
_SUSPECT_ERROR_RATIO = 0.1  # of another ordering's score error to that of the current ordering


def get_examples_directory() -> Path:
    """Return the directory of bundled champions: in the package, or beside it in a checkout."""
    packaged = PACKAGE_DIRECTORY / "snapshots"
    return packaged if packaged.is_dir() else PACKAGE_DIRECTORY.parent / "snapshots"


def open_data_file(path: PathLike) -> Champion | dict[str, Any]:
    """Return the champion in `path`, or the settings that another file, such as a body, implies.

    The settings include `world`.

    Raises:
        UserError: The file is unreadable or invalid, or is a world file, which is code.
    """
    with wrap_file_errors(path), suggest_transfer(path):
        if is_world_file(path):
            flag = f"{WORLD.flag} {shlex.quote(os.fspath(path))}"
            raise UserError(f"opening a file never runs code; to run this as a world: {flag}")
        content = read_bytes(path)
        for name, world_class in WORLDS.items():
            if settings := world_class.parse_settings_file(content, os.fspath(path)):
                return {WORLD.name: name, **settings}
        return Champion.from_document(parse_json(content))


def rename_file(path: Path, name: str) -> Path:
    """Rename `path` to `name` within its directory, and return the new path.

    If `name` has no known suffix, the old suffix is appended.

    Raises:
        UserError: `name` is invalid or already exists, or the rename fails.
    """
    name = name.strip()
    if not name or "/" in name or escape_unprintable(name) != name:
        raise UserError(
            f"a file's name must be printable text without a /, not {quote_value(name)}"
        )
    has_suffix = name.lower().endswith((*DATA_SUFFIXES, WORLD_FILE_SUFFIX))
    new_path = path.parent / (name if has_suffix else name + path.suffix)
    if new_path != path:
        with wrap_file_errors(new_path.name):
            new_path.touch(exist_ok=False)  # reserves the name, since a rename would overwrite
        with wrap_file_errors(path.name):
            try:
                path.replace(new_path)
            except OSError:
                new_path.unlink()
                raise
    return new_path


def open_in_edited_world(path: PathLike, world_class: type[World]) -> tuple[Champion, str] | None:
    """Transfer the champion in a champion or run file to `world_class`. The old world is not run.

    Returns:
        The champion evaluated in the new world, and a notice for the user; or None if the file's
        world is not user code, or `world_class` is that world unchanged.

    Raises:
        FileError: The observation or action names differ.
    """
    accept_legacy_digests()
    with wrap_file_errors(path):
        is_run = RUN_FILE.matches(expand_user_path(path))
    document = msgspec.to_builtins(read_header(path)) if is_run else _read_document(path)
    stored_world = document.get("world") if isinstance(document, dict) else None
    if not (isinstance(stored_world, dict) and is_user_code(stored_world) and world_class.inputs):
        return None
    world = create_with_stored_settings(world_class, stored_world)
    with wrap_file_errors(path):
        names = convert_document(document["ports"], SpaceNames) if document.get("ports") else None
    try:
        require_unchanged(world_class, stored_world, complete=True)
    except SourceChangedError as error:
        cause = f"{error.file_name} has changed"
    except UserError:
        cause = f"{get_stored_name(serialize_world(world))} is not {get_stored_name(stored_world)}"
    else:
        if names in (None, world.spaces.names):
            return None
        cause = "the senses or controls have changed"
    names = names or _find_legacy_names(stored_world, world_class) or _read_node_names(document)
    with wrap_file_errors(f"{path} cannot be carried over to {get_world_reference(world_class)}"):
        if is_run:
            document = _read_run_champion(path, world, names).to_document()
        overrides = {"world": serialize_world(world), "ports": asdict(names or world.spaces.names)}
        champion = Champion.from_document(document | overrides, world_class)
        champion = replace(champion, is_from_file=not is_run)
        notice = f"{cause}, so the champion is carried over and scored afresh"
        if ordered := (champion if names else _infer_weight_order(champion)):
            return ordered.transfer_to_world(world), notice
        order = _format_names(world.spaces.names)
        return champion.transfer_to_world(world), (
            f"{notice}. It stores no names, so its weights are read in this order: {order}"
        )


def _read_document(path: PathLike) -> Any:
    """Return the JSON in `path`, or None if it is not JSON; it may be a body in another format."""
    with suppress(UserError, OSError):
        return parse_json(read_bytes(path))
    return None


def _read_run_champion(path: PathLike, world: World, names: SpaceNames | None) -> Champion:
    """Return a run's champion, decoded for a copy of `world` with the stored order `names`."""
    world_copy = world.replace_settings()
    world_copy.spaces = names.apply_to(world.spaces) if names else world.spaces
    try:
        champion = read_champion(path, world_copy)
    except UserError as error:
        if names:
            raise
        expected = ", ".join([*world.spaces.observation_names, *world.spaces.action_names])
        raise UserError(f"it does not fit the senses and controls {expected}, or {error}") from None
    if champion is None:
        raise UserError("the run has no champion yet")
    return champion


def _read_node_names(document: Mapping[str, Any]) -> SpaceNames | None:
    """Return the names of the input and output nodes, which every NEAT champion file stores."""
    with suppress(KeyError, TypeError, msgspec.ValidationError):
        nodes = sorted((node["id"], node["name"]) for node in document["champion"]["nodes"])
        observations = [name for node_id, name in nodes if node_id < FIRST_HIDDEN_ID]
        actions = [name for node_id, name in nodes if node_id >= FIRST_OUTPUT_ID]
        if observations and actions:
            return msgspec.convert({"senses": observations, "controls": actions}, SpaceNames)
    return None


def _find_legacy_names(
    stored_world: Mapping[str, Any], world_class: type[World]
) -> SpaceNames | None:
    """Parse SENSES and CONTROLS from a saved run's copy of the old source, without running it."""
    source = find_legacy_source(stored_world, world_class)
    if source is None:
        return None
    names: dict[str, Any] = {}
    for node in ast.parse(source).body:
        match node:
            case ast.FunctionDef(name="senses" | "controls"):
                return None
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=value):
                if name in ("SENSES", "CONTROLS") and value:
                    names[name.lower()] = None
                    with suppress(ValueError, TypeError):
                        names[name.lower()] = [*filter(None, ast.literal_eval(value))]
    with suppress(msgspec.ValidationError):
        return msgspec.convert(names, SpaceNames)
    return None


def _infer_weight_order(champion: Champion) -> Champion | None:
    """Return `champion` with its weights in an order that reproduces both stored scores, if any.

    Raises:
        UserError: No order reproduces them, but one is far closer than the current order.
    """
    world, network = champion.world, champion.brain
    phenotypes = {"champion": champion, "baseline": champion.baseline}
    orderings = _list_orderings(world.spaces.observation_names, world.spaces.action_names)
    candidates = {}
    for observations, actions in orderings:
        with suppress(UserError):
            spaces = replace(network.spaces, observation_names=observations, action_names=actions)
            old_network = replace(network, spaces=spaces)
            candidates[spaces.names] = [
                reorder_genome(old_network, each.weights, network) for each in phenotypes.values()
            ]
    genomes = np.array([*candidates.values()])  # shape (orderings, 2, genome_size)
    scores = world.evaluate(genomes.reshape(-1, network.genome_size), brain=network).reshape(-1, 2)
    expected = [champion.stored_scores.get(role, math.nan) for role in phenotypes]
    matches = np.isclose(scores, expected, rtol=_SCORE_TOLERANCE, atol=0).all(axis=1)
    if matches.any():
        index = matches.argmax()
        return replace(champion, weights=genomes[index, 0], fitness=float(scores[index, 0]))
    errors = np.nan_to_num(abs(scores - expected).sum(axis=1), nan=math.inf, posinf=math.inf)
    if errors.min() < _SUSPECT_ERROR_RATIO * errors[0]:
        closest = [*candidates][errors.argmin()]
        raise UserError(
            "it stores no names, and its scores suggest that it was saved with the order "
            f"{_format_names(closest)}; restore that order, or state the true one in a champion "
            'file as "ports": {"senses": [...], "controls": [...]}'
        )
    return None


def _format_names(names: SpaceNames) -> str:
    return f"({', '.join(names.senses)}) and ({', '.join(names.controls)})"


def _list_orderings(
    observations: tuple[str, ...], actions: tuple[str, ...]
) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Return the current order, then all permutations, or only single swaps if too many."""
    if math.factorial(len(observations)) * math.factorial(len(actions)) <= _MAX_ORDERINGS:
        return [*product(permutations(observations), permutations(actions))]
    return [
        (observations, actions),
        *((observations, swapped) for swapped in _swap_pairs(actions)),
        *((swapped, actions) for swapped in _swap_pairs(observations)),
    ][:_MAX_ORDERINGS]


def _swap_pairs(names: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for first, second in combinations(names, 2):
        yield tuple({first: second, second: first}.get(name, name) for name in names)
