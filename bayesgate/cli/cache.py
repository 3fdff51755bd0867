"""The command `cache`."""

import click

from bayesgate.cli.output import say


@click.command()
@click.option("--clear", is_flag=True, help="Delete every cached feature.")
def cache(clear: bool) -> None:
    """Show or clear the feature cache.

    BAYESGATE_CACHE names its folder, or turns it off with the value "off".
    BAYESGATE_CACHE_SIZE limits it, for example to 500MB.
    """
    from bayesgate.features.cache import FeatureCache

    features = FeatureCache.from_environment()
    if features is None:
        return say("The feature cache is off.")
    if clear:
        features.clear()
    say(f"{features.file}: {features.size() / 1e6:.1f} MB of at most {features.limit / 1e6:.0f} MB")
