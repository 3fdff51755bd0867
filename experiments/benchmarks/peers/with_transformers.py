"""The plain script: keep every image's features, and fit a logistic regression on them all."""

from job import Job, compete
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch_backbone import Features


def answer(job: Job) -> list[int]:
    features = Features(job)
    examples = [example for task in job.tasks for example in task]
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    model.fit(features.of_files([path for path, _ in examples]), [label for _, label in examples])
    return model.predict(features.of_files(job.questions)).tolist()


if __name__ == "__main__":
    compete(answer)
