"""Draw the figures of the README and the docs from the committed tables."""

import click

from experiments.folders import DOC_FIGURES


@click.command()
def main() -> None:
    """Draw the docs' figures from the committed tables."""
    from experiments import figures  # Matplotlib is slow to import
    from experiments.layer_sharing.report import Report
    from experiments.tables import committed

    cifar = committed("cifar100", "full")
    (twenty,) = (results for results in cifar if results.task_count == 20)
    drawn = {
        "cifar100-20tasks": figures.accuracy_curves(twenty, metrics=["accuracy"]),
        "cifar100-accuracy": figures.accuracy_curves(*cifar),
        "cifar100-inference": figures.inference_curves(*cifar),
        "domains-accuracy": figures.accuracy_curves(*committed("domains")),
        "resolution-accuracy": figures.accuracy_curves(*committed("resolution")),
        "baselines-cifar100": figures.method_panels(*committed("baselines-cifar100")),
    }
    figures.save(drawn, DOC_FIGURES)
    Report().save_figures(DOC_FIGURES)


if __name__ == "__main__":
    main()
