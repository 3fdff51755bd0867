"""Joint training (thesis 1.3): keep every image, and train from the start for each new task."""

from bayesgate.learner import Learned
from bayesgate.methods.baselines.base import Baseline
from bayesgate.methods.baselines.increment import Increment, network_files
from bayesgate.methods.baselines.samples import Samples
from bayesgate.methods.baselines.settings import BaselineOptions

_SAMPLES = "samples"


class Joint(Baseline[BaselineOptions]):
    def learn_increment(self, increment: Increment) -> Learned:
        earlier = [
            Samples.from_arrays(task.files[_SAMPLES].read(), increment.columns(task.classes))
            for task in increment.knowledge.tasks
        ]
        everything = Samples.join(*earlier, increment.data)
        network = increment.fresh_network()
        increment.fit(network, everything)
        return Learned(
            files={_SAMPLES: increment.own_data.arrays()},
            shared=network_files(network),
            details={"stored_images": len(everything)},
        )
