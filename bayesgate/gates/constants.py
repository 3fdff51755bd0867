"""The Bayesian gate's hyper-parameters. They ship with each backbone and are never fitted."""

from dataclasses import dataclass

from bayesgate.backbones.spec import FeatureSpec


@dataclass(frozen=True)
class Constants:
    prior_images: float  # how many images the spherical prior on the covariance is worth
    power: float  # of the Student-t tail: probability ~ squared distance ** -power
    spread: float  # a typical squared distance of a unit-length feature from its class mean
    reach: float  # how many times its class's usual squared distance makes an image unknown


_DINOV2 = Constants(prior_images=500, power=28, spread=0.45, reach=1.5)
_RESNET = Constants(prior_images=1000, power=25, spread=0.35, reach=1.6)


def constants_for(spec: FeatureSpec) -> Constants:
    return _DINOV2 if spec.pooling == "class+mean-token" else _RESNET
