"""The registry of network types, and conversions for networks in saved files."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tui_evo.arrays import FloatArray
from tui_evo.errors import SettingError
from tui_evo.networks.base import NetworkSpec
from tui_evo.networks.mlp import MlpSpec
from tui_evo.networks.neat import NeatNetworkSpec
from tui_evo.networks.neat_layout import FIRST_OUTPUT_ID
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.settings import Choice, resolve_settings

NETWORK_TYPES: dict[str, type[NetworkSpec]] = {
    spec_class.type_name: spec_class for spec_class in (MlpSpec, NeatNetworkSpec)
}
_TYPE_SETTING = Choice("kind", MlpSpec.type_name, "", dict.fromkeys(NETWORK_TYPES, ""))


def network_to_json(network: NetworkSpec) -> dict[str, Any]:
    """Return the type and settings of `network`, as saved files hold them."""
    return {_TYPE_SETTING.name: network.type_name, **network.settings}


def network_from_json(spaces: SpaceSpec, stored: Mapping[str, Any]) -> NetworkSpec:
    """Return the network for `spaces` that `network_to_json` converted to `stored`.

    Raises:
        SettingError: For an invalid value, or an unknown key, which might affect the score.
    """
    settings = dict(stored)
    type_name = _TYPE_SETTING.parse(settings.pop(_TYPE_SETTING.name, _TYPE_SETTING.default))
    spec_class = NETWORK_TYPES[type_name]
    return spec_class(spaces=spaces, **resolve_settings(spec_class.SETTINGS, settings, "the brain"))


def reorder_genome(old: NetworkSpec, genome: FloatArray, new: NetworkSpec) -> FloatArray:
    """Return a valid `genome` of `old` as one of `new`, which has the same names in another order.

    Raises:
        SettingError: If a NEAT network's feedback between outputs depends on their old order.
    """
    if old.spaces.names == new.spaces.names:
        return genome
    if isinstance(old, MlpSpec) and isinstance(new, MlpSpec):
        return new.inherit_weights(old, genome, new.spaces.names)
    action_names = new.spaces.action_names
    old_inputs = map(old.spaces.observation_names.index, new.spaces.observation_names)
    old_outputs = map(old.spaces.action_names.index, action_names)
    new_ids = {old_id: new_id for new_id, old_id in enumerate(old_inputs)}
    new_ids |= {
        FIRST_OUTPUT_ID + index: new_id for new_id, index in enumerate(old_outputs, FIRST_OUTPUT_ID)
    }
    document = old.genome_to_json(genome)
    for node in document["nodes"]:
        node["id"] = new_ids.get(node["id"], node["id"])
    for link in document["links"]:
        source, target = (new_ids.get(link[key], link[key]) for key in ("from", "to"))
        if FIRST_OUTPUT_ID <= source < target:
            raise SettingError(
                f"the control {action_names[source - FIRST_OUTPUT_ID]!r} feeds back into "
                f"{action_names[target - FIRST_OUTPUT_ID]!r}, so it must be listed after it"
            )
        link["from"], link["to"] = source, target
    return np.asarray(new.genome_from_json(document), np.float32)
