"""Is a convolutional Bayesian branch more uncertain on another task's images than on its own?"""

import pandas as pd
from sklearn.metrics import roc_auc_score

from bayesgate import Classifier
from experiments.benchmarks.data import domains, taught
from experiments.benchmarks.saving import Benchmark


def main() -> None:
    benchmark = Benchmark(__file__, __doc__)
    parser = benchmark.parser
    parser.add_argument("--own", default="flowers102")
    parser.add_argument("--others", nargs="+", default=["cub200_birds", "ucmerced_aerial"])
    parser.add_argument("--backbone", default="resnet18")
    parser.add_argument("--image-size", type=int, default=64)
    parser.add_argument("--shared-layers", type=int, default=18)
    arguments = benchmark.start()
    own, *others = domains(arguments.own, *arguments.others)
    model = Classifier("bayexp", arguments.backbone, image_size=arguments.image_size)
    familiar = taught(model, [own], arguments.shared_layers).predict(own.test.sources)
    results = benchmark.table("other task", "AUROC, total", "aleatoric", "epistemic")
    for other in others:
        both = pd.concat([familiar, model.predict(other.test.sources)])
        foreign = [row >= len(familiar) for row in range(len(both))]
        figures = both["aleatoric"] + both["epistemic"], both["aleatoric"], both["epistemic"]
        results.add(other.name, *(f"{roc_auc_score(foreign, figure):.3f}" for figure in figures))


if __name__ == "__main__":
    main()
