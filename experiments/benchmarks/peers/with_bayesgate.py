"""bayesgate as the model that the last argument names."""

import sys

from experiments.benchmarks.models import new_model
from experiments.benchmarks.peers.job import Job, Predict, compete


def learn(job: Job) -> Predict:
    model = new_model(sys.argv[-1])
    for task in job.tasks:
        model.learn([path for path, _ in task], [label for _, label in task])
    return lambda paths: [row["label"] for row in model.predict_iter(paths, cache=False)]


if __name__ == "__main__":
    compete(learn)
