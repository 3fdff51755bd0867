"""`python -m experiments layer-sharing`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bayesgate.distributed.devices import DEVICES
from bayesgate.errors import BayesGateError
from bayesgate.runtime import start_keras
from bayesgate.types import Devices
from experiments.folders import LAYER_SHARING_PROFILES, LAYER_SHARING_RESULTS

if TYPE_CHECKING:
    import pandas as pd

STEPS = ("curve", "replay", "synthetic", "cases", "report")


@click.command()
@click.argument("steps", nargs=-1, type=click.Choice(STEPS))
@click.option("--profile", default="quick", show_default=True, help="quick, cpu, full or thesis.")
@click.option(
    "--config", type=Path, default=LAYER_SHARING_PROFILES, help="Another file of profiles."
)
@click.option("--work", type=Path, default="runs/layer-sharing", help="For bases and trials.")
@click.option(
    "--results", type=Path, default=LAYER_SHARING_RESULTS, help="Tables go to its PROFILE folder."
)
@click.option("--figures", type=Path, help="Where the report's figures go. [default: --work]")
@click.option("--devices", type=click.Choice(DEVICES), default="auto", help="For tf.distribute.")
def layer_sharing(
    steps: tuple[str, ...],
    profile: str,
    config: Path,
    work: Path,
    results: Path,
    figures: Path | None,
    devices: Devices,
) -> None:
    """Run the given steps of the slides' study, or all. An interrupted run resumes."""
    # Imported here, so that help does not wait for them.
    from experiments.datasets.load import require
    from experiments.layer_sharing.config import load_profile
    from experiments.layer_sharing.replay import replay_measured, replay_synthetic
    from experiments.layer_sharing.report import Report
    from experiments.machine import devices_in_use

    folder, steps = results / profile, steps or STEPS

    def write(tables: Mapping[str, "pd.DataFrame"]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in tables.items():
            table.round(6).to_csv(folder / f"{name}.csv", index=False)

    try:
        setup, report = load_profile(config, profile), Report(folder)
        needed = setup.cases.data_needed if "cases" in steps else []
        if setup.curve and "curve" in steps:
            needed += [setup.curve.data, setup.curve.base_data]
        if needed:
            require(needed)
            start_keras()
            click.echo(devices_in_use(devices), err=True)
        if setup.curve and "curve" in steps:
            from experiments.layer_sharing.whole_curve import measure_curve

            write(measure_curve(setup.curve, work, devices))
        if setup.curve and "replay" in steps:
            measured = report.read("curve"), report.read("similarity")
            write({"replay": replay_measured(*measured, setup.curve.drops, setup.curve.seeds)})
        if setup.curve and "synthetic" in steps:
            write({"synthetic": replay_synthetic(setup.curve.drops, setup.curve.synthetic_curves)})
        if "cases" in steps:
            from experiments.layer_sharing.cases import run_cases

            for tables in run_cases(setup.cases, work, devices):
                write(tables)
        if "report" in steps:
            click.echo(report.markdown())
            report.save_figures(figures or work)
    except BayesGateError as error:
        raise click.ClickException(str(error)) from None
