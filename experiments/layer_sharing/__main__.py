"""The same as `python -m experiments layer-sharing`."""

from experiments.layer_sharing.command import layer_sharing as main

if __name__ == "__main__":
    main()
