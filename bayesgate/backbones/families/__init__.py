"""A file for each kind of network. A new one is listed here, and nowhere else."""

from bayesgate.backbones.families import (
    applications,
    dinov2,
    inception_resnet,
    resnet,
    siglip,
    timm_vit,
    vgg,
    vit,
)
from bayesgate.backbones.family import Family
from bayesgate.errors import ModelError
from bayesgate.storage.spec import FeatureSpec

FAMILIES: list[Family] = [
    dinov2.Dinov2(),
    dinov2.Dinov2WithRegisters(),
    vit.Vit(),
    timm_vit.TimmVit(),
    siglip.Siglip(),
    resnet.ResNet(),
    vgg.Vgg16(),
    inception_resnet.InceptionResNetV2(),
    *applications.FAMILIES,
]


def family_of(spec: FeatureSpec) -> Family:
    for family in FAMILIES:
        if family.name == spec.family:
            return family
    raise ModelError(f"this version of bayesgate knows no backbone of the family {spec.family!r}")
