"""The plain script: keep every image's features, and fit a logistic regression on them all."""

from job import Job, Predict, compete
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch_backbone import Features


def learn(job: Job) -> Predict:
    features = Features(job)
    examples = [example for task in job.tasks for example in task]
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    model.fit(features.of_files([path for path, _ in examples]), [label for _, label in examples])
    return lambda paths: model.predict(features.of_files(paths)).tolist()


if __name__ == "__main__":
    compete(learn)
