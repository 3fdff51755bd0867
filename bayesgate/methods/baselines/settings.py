"""The settings that all comparison methods have."""

from typing import Literal

from pydantic import Field

from bayesgate.options import Options
from bayesgate.training.schedule import Schedule


class BaselineOptions(Options):
    network: Literal["branch", "small-cnn", "resnet32"] = Field(
        "branch", description="a branch on the frozen backbone, or a network trained from scratch"
    )
    input_size: int = Field(32, ge=8, le=256, description="side of the images, from scratch")
    hidden_units: int = Field(
        256, ge=0, le=8192, description="of the small CNN and of a branch that shares all layers"
    )
    epochs: int = Field(10, ge=1, description="passes over a task's training samples")
    batch_size: int = Field(64, ge=1, description="samples a step")
    learning_rate: float = Field(2e-3, gt=0, description="at the start")
    optimizer: Literal["adam", "sgd"] = Field("adam", description="SGD has momentum")
    weight_decay: float = Field(0.0, ge=0, description="L2 penalty")
    decay: Literal["constant", "cosine", "step"] = Field(
        "cosine", description="how the learning rate falls; step is iCaRL's schedule"
    )
    augment: bool = Field(False, description="shift and mirror the training images at random")

    def schedule(self) -> Schedule:
        return Schedule(
            self.epochs,
            self.batch_size,
            self.learning_rate,
            optimizer=self.optimizer,
            weight_decay=self.weight_decay,
            decay=self.decay,
        )
