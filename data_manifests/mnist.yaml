title: MNIST
citation: >-
  Y. LeCun, L. Bottou, Y. Bengio, P. Haffner, "Gradient-based learning applied to document
  recognition", 1998.
terms: Commonly given as CC BY-SA 3.0.
layout: mnist-idx
split: The official training and test sets.
downloads:
  - url: https://storage.googleapis.com/cvdf-datasets/mnist/train-images-idx3-ubyte.gz
    checksum: sha256:440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609
  - url: https://storage.googleapis.com/cvdf-datasets/mnist/train-labels-idx1-ubyte.gz
    checksum: sha256:3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c
  - url: https://storage.googleapis.com/cvdf-datasets/mnist/t10k-images-idx3-ubyte.gz
    checksum: sha256:8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6
  - url: https://storage.googleapis.com/cvdf-datasets/mnist/t10k-labels-idx1-ubyte.gz
    checksum: sha256:f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksums are those that TensorFlow Datasets lists; a copy of the two t10k files matched.
  - The citation and the terms were not checked with the publisher.
