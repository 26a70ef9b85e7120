"""The container of a run file, and the members that store ancestry and bodies.

The container is an uncompressed zip of one JSON header and raw little-endian arrays. The suffix of
an array member gives its dtype: .f4 or .f8.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tui_evo.errors import UserError
from tui_evo.evolution.lineage import MAX_FAMILIES, Ancestry, DiversitySample
from tui_evo.evolution.lineage.family_tree import NO_INDEX, FamilyTree, LineageTable
from tui_evo.evolution.phenotype import EvaluatedPhenotype, apply_stored_body, get_body
from tui_evo.evolution.state import RunState
from tui_evo.files.paths import PathLike
from tui_evo.files.reading import MAX_FILE_BYTES, open_regular_file, parse_json
from tui_evo.genomes import Encoding, Phenotype

HEADER_MEMBER = "run.json"
ROLES = "champion", "baseline"
MAX_ARRAY_BYTES = 400_000_000
MAX_STORED_INTEGER = 2.0**62  # integers are stored as float64, and must fit in int64
_CHUNK_BYTES = 1 << 22
_ZIP_ENCRYPTED_FLAG = 1
_MAX_DIVERSITY_SAMPLES = 1000


class RunArchive:
    """A reader for the members of a run file. It validates each size before allocating."""

    def __init__(self, zip_file: zipfile.ZipFile, file_size: int) -> None:
        self._zip_file, self._file_size = zip_file, file_size

    def __contains__(self, name: str) -> bool:
        return name in self._zip_file.NameToInfo

    def read_document(self) -> Any:
        """Return the parsed JSON header, unvalidated."""
        return parse_json(self._zip_file.read(self._get_member(HEADER_MEMBER, MAX_FILE_BYTES)))

    def read_array(self, name: str, *shape: int) -> NDArray[Any]:
        """Return the member `name` as an array of `shape`. A first dimension of -1 means any.

        Raises:
            UserError: The member is missing, or its size does not match `shape`.
        """
        member, dtype = self._get_member(name, MAX_ARRAY_BYTES), _get_dtype(name)
        row_count, remainder = divmod(member.file_size, dtype.itemsize * math.prod(shape[1:]))
        if remainder or shape[0] not in (-1, row_count):
            raise UserError(f"the run is damaged: {name} has the wrong size")
        array = np.empty((row_count, *shape[1:]), dtype)
        buffer = array.reshape(-1).view(np.uint8)
        with self._zip_file.open(member) as file:
            for start in range(0, len(buffer), _CHUNK_BYTES):
                chunk = file.read(_CHUNK_BYTES)
                buffer[start : start + _CHUNK_BYTES] = np.frombuffer(chunk, np.uint8)
        return array

    def _get_member(self, name: str, max_bytes: int) -> zipfile.ZipInfo:
        if name not in self:
            raise UserError(f"not a complete tui-evo run: {name} is missing")
        member = self._zip_file.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & _ZIP_ENCRYPTED_FLAG:
            raise UserError(f"{name} is compressed or encrypted; run files support neither")
        if not member.file_size == member.compress_size <= min(max_bytes, self._file_size):
            raise UserError(f"the run is damaged: {name} has an impossible size")
        return member


@contextmanager
def open_archive(path: PathLike) -> Iterator[RunArchive]:
    """Yield a reader for the run file `path`. Zip errors in the block are raised as UserError."""
    with open_regular_file(path) as file:
        if file.read(2) != b"PK":
            raise UserError("not a tui-evo run file, or a damaged one")
        try:
            with zipfile.ZipFile(file) as zip_file:
                yield RunArchive(zip_file, file.seek(0, os.SEEK_END))
        except UserError:
            raise
        except zipfile.BadZipFile, EOFError, NotImplementedError, ValueError:
            raise UserError("the run is damaged or cut off") from None


def write_archive(file: IO[bytes], document: object, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write the JSON header `document` and `arrays`, keyed by member name, to `file`."""
    with zipfile.ZipFile(file, "w") as zip_file:
        zip_file.writestr(zipfile.ZipInfo(HEADER_MEMBER), json.dumps(document, allow_nan=False))
        for name, array in arrays.items():
            buffer = np.ascontiguousarray(array, _get_dtype(name)).reshape(-1).view(np.uint8)
            zip_file.writestr(zipfile.ZipInfo(name), buffer.data)


def _get_dtype(member_name: str) -> np.dtype[Any]:
    return np.dtype(f"<{member_name[-2:]}")


def require_valid(is_valid: object, subject: str) -> None:
    """Raise a UserError that names `subject` as the damaged data, unless `is_valid` is true."""
    if not is_valid:
        raise UserError(f"the run is damaged: {subject} holds impossible values") from None


def serialize_ancestry(state: RunState) -> dict[str, NDArray[Any]]:
    """Return the arrays that store the ancestry of `state`, keyed by member name."""
    if state.ancestry is None:
        return {}
    ancestry = state.ancestry.flush_pending_generations(state.encoding)
    tree, samples = ancestry.tree, ancestry.diversity_samples
    metadata = ancestry.first_generation, tree.champion_index, ancestry.has_species
    diversities = [(sample.generation, sample.diversity) for sample in samples]
    group_rows = [
        (sample.generation, group, fraction)
        for sample in samples
        for group, fraction in zip(sample.groups.tolist(), sample.fractions.tolist(), strict=True)
    ]
    return {
        "ancestry/facts.f8": np.array([metadata]),
        "ancestry/ancestors.f8": np.column_stack(tree.ancestors),
        "ancestry/genes.f4": tree.genomes,
        "ancestry/stock.f8": np.column_stack(tree.pool),
        "ancestry/diversity.f8": np.array(diversities),
        "ancestry/shares.f8": np.array(group_rows),
    }


def read_ancestry(archive: RunArchive, state: RunState) -> Ancestry | None:
    """Return the stored ancestry of `state`, or None before generation 1.

    If the file has none, the current parent pool becomes the founders.

    Raises:
        UserError: The stored ancestry is invalid.
    """
    if state.population is None:
        return None
    pool_genomes = state.strategy.get_parent_pool(state.strategy_state, state.population)
    if "ancestry/facts.f8" not in archive:
        return Ancestry.from_founders(pool_genomes, state.generation)
    [metadata] = _read_ancestry_table(archive, "facts", 1, 3)
    first_generation, champion_index, has_species = map(int, metadata)
    ancestors = _read_lineage_table(archive, "ancestors", -1)
    pool = _read_lineage_table(archive, "stock", len(pool_genomes))
    count = len(ancestors.parents)
    genomes = archive.read_array("ancestry/genes.f4", count, state.encoding.genome_size)
    state.encoding.validate_genomes(genomes)
    _require_valid_ancestry((ancestors.parents < np.arange(count)).all())
    _require_valid_ancestry((pool.parents < count).all() and NO_INDEX <= champion_index < count)
    _require_valid_ancestry(1 <= first_generation <= state.generation + 1)
    tree = FamilyTree(ancestors, genomes, pool, champion_index)
    samples = _read_diversity_samples(archive, first_generation)
    return Ancestry(tree, pool_genomes, first_generation, samples, bool(has_species))


def _read_diversity_samples(
    archive: RunArchive, first_generation: int
) -> tuple[DiversitySample, ...]:
    diversities = _read_ancestry_table(archive, "diversity", -1, 2)
    group_rows = _read_ancestry_table(archive, "shares", -1, 3)
    generations = diversities[:, 0]
    _require_valid_ancestry(len(generations) <= _MAX_DIVERSITY_SAMPLES)
    _require_valid_ancestry(len(group_rows) <= MAX_FAMILIES * len(generations))
    _require_valid_ancestry((generations >= first_generation).all())
    _require_valid_ancestry((np.diff(generations) > 0).all())
    samples = []
    for generation, diversity in diversities.tolist():
        _, groups, fractions = group_rows[group_rows[:, 0] == generation].T
        samples.append(
            DiversitySample(int(generation), diversity, groups.astype(np.int64), fractions)
        )
    return tuple(samples)


def _read_lineage_table(archive: RunArchive, name: str, row_count: int) -> LineageTable:
    rows = archive.read_array(f"ancestry/{name}.f8", row_count, 4)
    _require_valid_ancestry((abs(rows[:, :3]) < MAX_STORED_INTEGER).all())
    _require_valid_ancestry((rows[:, :2] >= (NO_INDEX, 1)).all())
    parents, generations, families = rows[:, :3].astype(np.int64).T
    return LineageTable(parents, generations, families, rows[:, 3])


def _read_ancestry_table(archive: RunArchive, name: str, *shape: int) -> NDArray[np.float64]:
    rows = archive.read_array(f"ancestry/{name}.f8", *shape)
    _require_valid_ancestry((abs(rows) < MAX_STORED_INTEGER).all())
    return rows


def _require_valid_ancestry(is_valid: object) -> None:
    require_valid(is_valid, "its ancestry")


def find_distinct_bodies(state: RunState) -> dict[str, EvaluatedPhenotype]:
    """Return the champion and the baseline, by role, where the body is not the run's initial one.

    These are stored as a body and weights, because the run's encoding may be unable to represent
    them: an ancestor's baseline comes from another run.
    """
    if state.champion is None:
        return {}
    phenotypes = zip(ROLES, (state.champion, state.champion.baseline), strict=True)
    return {role: each for role, each in phenotypes if each.body != get_body(state.world)}


def get_weights_member(role: str) -> str:
    """Return the member name for the weights of `role`, if that has a distinct body."""
    return f"{role}_weights.f4"


def read_phenotype(
    archive: RunArchive, role: str, stored_body: dict[str, Any], encoding: Encoding
) -> Phenotype:
    """Return the phenotype of `role` with its distinct body, or raise UserError if invalid."""
    try:
        world = apply_stored_body(encoding.world, stored_body)
        network = replace(encoding.network, spaces=world.spaces)
        weights = archive.read_array(get_weights_member(role), 1, network.genome_size)
        network.validate_genomes(weights)
    except UserError:
        raise UserError(f"the run is damaged: the {role}'s body or weights are invalid") from None
    return Phenotype(world, network, weights[0])
