"""The command `info`."""

import click

from bayesgate.cli.common import format_option
from bayesgate.cli.output import print_json, print_table, say


@click.command()
@click.argument("model")
@format_option("table", "json")
def info(model: str, style: str) -> None:
    """Show MODEL's settings and tasks."""
    from bayesgate.storage.folder import ModelFolder
    from bayesgate.storage.info import describe
    from bayesgate.types import listed

    manifest, blobs = ModelFolder(model).open()
    about = describe(manifest, blobs.values())
    if style == "json":
        return print_json(about)
    features = about["features"]
    say(f"method    {about['method']}, seed {about['seed']}")
    say(f"options   {', '.join(f'{name}={value}' for name, value in about['options'].items())}")
    say(
        f"backbone  {features['name']} at {features['image_size']} px, {features['resize']}, "
        f"{features['pooling']}, {features['precision']}"
    )
    if about["gate_backbone"]:
        say(f"gate      {about['gate_backbone']}")
    origin = f"revision {features['revision']}" if features["revision"] else "stored in the model"
    say(f"weights   sha256 {manifest.settings.backbone.weights_digest[:16]}, {origin}")
    calibrated = ", calibrated for prediction sets" * about["calibrated"]
    say(f"folder    format {about['format_version']}, {about['bytes'] / 1e6:.1f} MB{calibrated}")
    click.echo()
    print_table(
        ["task", "images", "classes", "learned", "data digest", "version"],
        (
            [
                task["name"],
                task["images"],
                f"{len(task['classes'])}: {listed(task['classes'])}",
                task["date"],
                task["data_digest"][:12],
                task["library_version"],
            ]
            for task in about["tasks"]
        ),
    )
