"""Draw the figures of docs/results-experiments.md from the committed tables."""

from pathlib import Path

from experiments import figures
from experiments.tables import committed

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def main() -> None:
    cifar = committed("cifar100")
    drawn = {
        "cifar100-accuracy": figures.accuracy_curves(*cifar),
        "cifar100-inference": figures.inference_curves(*cifar),
        "domains-accuracy": figures.accuracy_curves(*committed("domains")),
        "resolution-accuracy": figures.accuracy_curves(*committed("resolution")),
    }
    figures.save(drawn, FIGURES)


if __name__ == "__main__":
    main()
