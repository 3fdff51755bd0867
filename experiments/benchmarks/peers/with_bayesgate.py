"""bayesgate with its defaults, or with `--fast` as the last argument."""

import sys

from job import Job, compete

from bayesgate import Classifier


def answer(job: Job) -> list[object]:
    model = Classifier(fast="--fast" in sys.argv)
    for task in job.tasks:
        model.learn([path for path, _ in task], [label for _, label in task])
    return [row["label"] for row in model.predict_iter(job.questions)]


if __name__ == "__main__":
    compete(answer)
