"""A config's entry, checked and resolved into what its runs need."""

import bayesgate
from bayesgate.backbones.backbone import Backbone, open_backbone
from bayesgate.backbones.presets import DEFAULT_BACKBONE
from bayesgate.methods.registry import learner_class
from experiments.config import Entry


class Method:
    """Making one refuses wrong settings, so that they are found before anything is learned."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.classifier(seed=0)
        learner = learner_class(entry.method)
        self.needs_task_name = learner.needs_task_name

        experts = open_backbone(entry.backbone or DEFAULT_BACKBONE, entry.image_size)
        gate = experts
        if entry.gate_backbone:
            gate = open_backbone(entry.gate_backbone, entry.image_size)
        # A method that reads pixels and names no backbone brings a network of its own.
        used = [experts, gate] if entry.features or entry.backbone else []
        self.backbones = {backbone_title(backbone): backbone.key for backbone in used}

        self.feature_backbones: list[Backbone] = []
        if entry.features and entry.shared_layers is None:  # a fine-tuned expert reads pixels
            self.feature_backbones.append(experts)
        if entry.features and learner.takes_gate_backbone and gate not in self.feature_backbones:
            self.feature_backbones.append(gate)

    def classifier(self, seed: int) -> bayesgate.Classifier:
        settings = {"method", "backbone", "gate_backbone", "image_size", "options"}
        keywords = self.entry.model_dump(include=settings, exclude_none=True)
        return bayesgate.Classifier(seed=seed, **keywords)


def backbone_title(backbone: Backbone) -> str:
    return f"{backbone.name} at {backbone.resize.size} px"
