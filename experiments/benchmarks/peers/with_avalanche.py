"""Avalanche's streaming LDA, an experience for each task."""

import torch
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.utils import as_taskaware_classification_dataset
from avalanche.training.plugins import EvaluationPlugin
from avalanche.training.supervised import StreamingLDA
from job import Job, Predict, compete
from torch_backbone import Features, Files


def learn(job: Job) -> Predict:
    features = Features(job)
    strategy = StreamingLDA(
        slda_model=features,
        criterion=torch.nn.CrossEntropyLoss(),
        input_size=2 * features.network.config.hidden_size,
        num_classes=job.classes,
        train_mb_size=200,  # it inverts the covariance once a batch, so small ones would be unfair
        evaluator=EvaluationPlugin(),
    )
    tasks = [as_taskaware_classification_dataset(Files(task)) for task in job.tasks]
    for experience in benchmark_from_datasets(train=tasks).train_stream:
        strategy.train(experience)
    return lambda paths: strategy.predict(features.of_files(paths)).argmax(dim=1).tolist()


if __name__ == "__main__":
    compete(learn)
