"""Where the experiments' inputs and results lie in the repository."""

from pathlib import Path

_EXPERIMENTS = Path(__file__).resolve().parent

CONFIGS = _EXPERIMENTS / "configs"
RESULTS = _EXPERIMENTS / "results"
LAYER_SHARING_PROFILES = _EXPERIMENTS / "layer_sharing" / "profiles.yaml"
LAYER_SHARING_RESULTS = RESULTS / "layer-sharing"
MANIFESTS = _EXPERIMENTS.parent / "data_manifests"
NOTEBOOKS = _EXPERIMENTS.parent / "notebooks"
DOC_FIGURES = _EXPERIMENTS.parent / "docs" / "figures"
