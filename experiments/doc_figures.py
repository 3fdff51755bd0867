"""Draw the figures of the README and the experiments' docs from the committed tables."""

from pathlib import Path

from experiments import figures
from experiments.tables import committed

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def main() -> None:
    cifar = committed("cifar100", "full")
    (twenty,) = (results for results in cifar if results.task_count == 20)
    drawn = {
        "cifar100-20tasks": figures.accuracy_curves(twenty, metrics=["accuracy"]),
        "cifar100-accuracy": figures.accuracy_curves(*cifar),
        "cifar100-inference": figures.inference_curves(*cifar),
        "domains-accuracy": figures.accuracy_curves(*committed("domains")),
        "resolution-accuracy": figures.accuracy_curves(*committed("resolution")),
        "baselines-cifar100": figures.accuracy_curves(*committed("baselines-cifar100")),
    }
    figures.save(drawn, FIGURES)


if __name__ == "__main__":
    main()
