"""Finds an environment's `EnvSpec` from its ID, and describes it to a worker process."""

import sys
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

lazy import gymnasium
lazy from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from tui_evo.errors import SettingError, quote_value
from tui_evo.worlds.gym.global_random import seed_global_random


class SpecReference(NamedTuple):
    """What another process needs to rebuild an `EnvSpec`."""

    module: str  # to import first; may be empty
    id: str
    spec_json: str | None  # None if only `module` can register it
    max_episode_steps: int | None

    def load_spec(self) -> EnvSpec:
        """Import the environment's code and return its spec."""
        if self.spec_json is None:
            spec = find_env_spec(self.module, self.id)
        else:
            spec = EnvSpec.from_json(self.spec_json)
            _import_seeded(self.module)
            _import_entry_point(spec)
        return replace(spec, max_episode_steps=self.max_episode_steps)


def find_env_spec(module: str, name: str) -> EnvSpec:
    """Import `module`, if any, and return the spec of `name`, by default its latest version.

    Raises SettingError if the module or the environment does not exist.
    """
    if module and not find_spec(module.partition(".")[0]) and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        _import_seeded(module)
    except ModuleNotFoundError as error:
        raise SettingError(
            f"gym:{module}:{name} needs the module {quote_value(error.name)}"
        ) from None
    try:
        namespace, base_name, version = parse_env_id(name)
        if version is None:
            version = find_highest_version(namespace, base_name)
        spec = gymnasium.spec(get_env_id(namespace, base_name, version))
    except gymnasium.error.Error as error:
        raise SettingError(f"Gymnasium has no {quote_value(name)}. {error}") from None
    _import_entry_point(spec)
    return spec


def is_builtin(spec: EnvSpec) -> bool:
    """Return whether `spec` makes one of Gymnasium's own environments."""
    return isinstance(spec.entry_point, str) and spec.entry_point.startswith("gymnasium.envs.")


def create_reference(module: str, spec: EnvSpec) -> SpecReference | None:
    """Return a reference to `spec`, or None if only this process can make the environment."""
    spec_json = _serialize_spec(spec)
    if module == "__main__" or not (module or spec_json):
        return None
    return SpecReference(module, spec.id, spec_json, spec.max_episode_steps)


def _serialize_spec(spec: EnvSpec) -> str | None:
    if not isinstance(spec.entry_point, str) or spec.entry_point.startswith("__main__:"):
        return None
    try:
        text = spec.to_json()
    except TypeError, ValueError:
        return None
    return text if spec.from_json(text) == spec else None  # JSON makes lists of tuples


def _import_entry_point(spec: EnvSpec) -> None:
    if isinstance(spec.entry_point, str):
        _import_seeded(spec.entry_point.partition(":")[0])


def _import_seeded(module: str) -> None:
    """Import `module`, if any, with seeded generators, so that every process gets equal data."""
    if module:
        with seed_global_random(0):
            import_module(module)
