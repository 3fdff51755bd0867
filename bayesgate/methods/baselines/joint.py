"""Joint training (thesis 1.3): keep every image, and train from the start for each new task."""

from bayesgate.learner import Learned
from bayesgate.methods.baselines.base import Baseline
from bayesgate.methods.baselines.increment import Step, network_files
from bayesgate.methods.baselines.samples import Samples
from bayesgate.methods.baselines.settings import BaselineOptions

_SAMPLES = "samples"


class Joint(Baseline[BaselineOptions]):
    def learn_step(self, step: Step) -> Learned:
        earlier = [
            Samples.from_arrays(task.files[_SAMPLES].read(), step.columns(task.classes))
            for task in step.knowledge.tasks
        ]
        everything = Samples.join(*earlier, step.data)
        network = step.fresh_network()
        step.fit(network, everything)
        return Learned(
            files={_SAMPLES: step.own_data.arrays()},
            shared=network_files(network),
            details={"stored_images": len(everything)},
        )
