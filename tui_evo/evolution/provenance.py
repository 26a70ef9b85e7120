"""The data that reproduces an individual. Files store it under "recipe".

The field names are file keys: see docs/reference/formats.md.
"""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from tui_evo.arrays import FloatArray

# Limits on a provenance together with its embedded parents.
MAX_CHANGES = 10_000
MAX_STAGES = 32

GenerationNumber = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
Digest = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}$")]
StoredSettings = dict[str, str | bool | int | float | None]


class SettingsChange(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """New values for some settings, in effect from `generation` on."""

    generation: GenerationNumber
    settings: StoredSettings


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One stage of an individual's origin: a run, or a transfer to another world.

    Attributes:
        world: The serialized initial world.
        settings: The initial run settings, or None for a transfer.
        changes: The settings that were changed during the run.
        generations: The number of generations to run.
        creature: The digest of the individual's genome, or None if it is the champion by then.
        release: The version of tui-evo that started the run.
        platform: The digest of the platform that ran the whole stage, if scores may depend on it.
        parent_file: The fingerprint of the champion file that the stage started from.
        parent: The previous stage, if no file contains it.
    """

    world: dict[str, Any]
    settings: StoredSettings | None = None
    changes: Annotated[tuple[SettingsChange, ...], msgspec.Meta(max_length=MAX_CHANGES)] = ()
    generations: GenerationNumber = 0
    creature: Digest | None = None
    release: Annotated[str, msgspec.Meta(max_length=40)] = ""
    platform: Digest | None = None
    parent_file: Digest | None = None
    parent: Provenance | None = None

    @property
    def stages(self) -> list[Provenance]:
        """The embedded parents, earliest first, followed by this stage."""
        return [*self.parent.stages, self] if self.parent else [self]

    @property
    def change_count(self) -> int:
        """The number of settings changes in all stages."""
        return sum(len(stage.changes) for stage in self.stages)

    @property
    def final_settings(self) -> StoredSettings:
        """This stage's settings after all its changes."""
        settings = dict(self.settings or {})
        for change in self.changes:
            settings |= change.settings
        return settings

    def restrict_to_platform(self, platform: str) -> Provenance:
        """Return the provenance for continuing on `platform`: any other digest is cleared."""
        return self if self.platform in (None, platform) else replace(self, platform=None)

    def add_change(self, generation: int, settings: Mapping[str, Any]) -> Provenance | None:
        """Return a copy that applies `settings` from `generation` on; None beyond `MAX_CHANGES`."""
        changes, settings = self.changes, dict(settings)
        if changes and changes[-1].generation == generation:
            changes, settings = changes[:-1], changes[-1].settings | settings
        updated = replace(self, changes=(*changes, SettingsChange(generation, settings)))
        return updated if updated.change_count <= MAX_CHANGES else None

    def prepend_parent(self, parent: Provenance) -> Provenance:
        """Return a copy with `parent` before the first stage, or `self` if that is too large."""
        is_within_limits = (
            len(self.stages) + len(parent.stages) <= MAX_STAGES
            and self.change_count + parent.change_count <= MAX_CHANGES // 2
        )
        if not is_within_limits:
            return self
        for stage in self.stages:
            parent = replace(stage, parent=parent)
        return parent

    def truncate(self, generation: int, genome: FloatArray | None = None) -> Provenance:
        """Return the provenance of `genome` in `generation`, or by default of its champion."""
        return replace(
            self,
            changes=tuple(change for change in self.changes if change.generation <= generation),
            generations=generation,
            creature=None if genome is None else compute_genome_digest(genome),
        )


def compute_digest(content: bytes) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 hash of `content`."""
    return hashlib.sha256(content).hexdigest()[:32]


def compute_genome_digest(genome: FloatArray) -> str:
    """Return the digest of `genome` as little-endian float32."""
    return compute_digest((genome + 0.0).astype("<f4").tobytes())  # adding 0.0 turns -0.0 into 0.0
