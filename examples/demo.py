"""Learns four tasks one after another from images that scikit-learn ships, with the defaults."""

import tempfile

import numpy as np
from sklearn.datasets import load_digits, load_sample_image

import bayesgate

TRAIN, TEST = 30, 10  # images a class
CROP = 160
SHOWN = ["label", "task", "confidence", "aleatoric", "epistemic", "novelty", "unknown"]

Examples = dict[str, list[np.ndarray]]


def digits(*wanted: int) -> Examples:
    data = load_digits()
    return {f"digit {d}": list(data.images[data.target == d][: TRAIN + TEST] / 16) for d in wanted}


def photos() -> Examples:
    """Random crops from around the middle of the two sample photos."""
    corners = np.random.default_rng(0).integers((60, 120), (220, 300), (TRAIN + TEST, 2))
    pictures = {"temple": load_sample_image("china.jpg"), "flower": load_sample_image("flower.jpg")}
    return {
        name: [picture[top : top + CROP, left : left + CROP] for top, left in corners]
        for name, picture in pictures.items()
    }


def part(examples: Examples, rows: slice) -> tuple[list[np.ndarray], list[str]]:
    pairs = [(image, name) for name, images in examples.items() for image in images[rows]]
    return [image for image, _ in pairs], [name for _, name in pairs]


def ask(model: bayesgate.Classifier, examples: Examples) -> None:
    images, truth = part(examples, slice(-1, None))
    table = model.predict(images)[SHOWN]
    table.insert(0, "image", truth)
    print(table.to_string(index=False, float_format="{:.3f}".format), end="\n\n")


def main() -> None:
    tasks = {"low": digits(0, 1, 2), "middle": digits(3, 4, 5), "high": digits(6, 7, 8, 9)}
    tasks["photos"] = photos()
    questions = {**digits(1, 4, 7), **tasks["photos"]}
    model = bayesgate.Classifier()
    seen: Examples = {}
    for name, examples in tasks.items():
        if name == "photos":
            print("So far the model knows only digits. It flags the photos as unknown:")
            ask(model, questions)
        print(model.learn(*part(examples, slice(TRAIN)), task=name))
        seen |= examples
        result = model.evaluate(*part(seen, slice(TRAIN, None)))
        each = ", ".join(f"{task['name']} {task['accuracy']:.0%}" for task in result["tasks"])
        print(f"Test accuracy on all {len(seen)} classes: {result['accuracy']:.1%} ({each})")
        print(f"False alarms: {result['unknown']:.0%} of these test images are flagged unknown.\n")

    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        print("Saved and loaded again, and now with the photos learned:")
        ask(bayesgate.load(folder), questions)


if __name__ == "__main__":
    main()
