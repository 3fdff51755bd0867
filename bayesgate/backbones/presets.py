"""The backbones known by name, each with the preprocessing that it was trained with."""

from bayesgate.backbones.families import FAMILIES

DEFAULT_BACKBONE = "dinov2-small"
PRESETS = {preset.spec.name: preset for family in FAMILIES for preset in family.presets()}
