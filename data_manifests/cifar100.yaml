title: CIFAR-100
citation: A. Krizhevsky, "Learning Multiple Layers of Features from Tiny Images", 2009.
terms: No licence is known.
layout: cifar-binary
split: The official training and test sets, with the 100 fine labels.
downloads:
  # The binary version: the Python version is a pickle.
  - url: https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz
    checksum: sha256:58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec
    unpacks_to: cifar-100-binary
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksum is the one that TensorFlow Datasets lists.
  - The terms were not checked with the publisher.
