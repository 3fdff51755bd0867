title: MNIST's 10,000 test digits, split anew
citation: >-
  Y. LeCun, L. Bottou, Y. Bengio, P. Haffner, "Gradient-based learning applied to document
  recognition", 1998.
terms: Commonly given as CC BY-SA 3.0.
layout: mnist-test-set
split: A fixed random fifth is the test set, and the other 8,000 are for training.
downloads:
  - url: https://storage.googleapis.com/cvdf-datasets/mnist/t10k-images-idx3-ubyte.gz
    checksum: sha256:8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6
  - url: https://storage.googleapis.com/cvdf-datasets/mnist/t10k-labels-idx1-ubyte.gz
    checksum: sha256:f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksums are those that TensorFlow Datasets lists; a copy of the files matched.
  - The citation and the terms were not checked with the publisher.
