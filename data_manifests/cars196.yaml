title: Stanford Cars
citation: >-
  J. Krause, M. Stark, J. Deng, L. Fei-Fei, "3D Object Representations for Fine-Grained
  Categorization", 2013.
terms: For research purposes only.
layout: cars-mat
split: The official split, of whole images.
downloads:
  - url: https://ai.stanford.edu/~jkrause/cars/car_devkit.tgz
    checksum: sha256:b97deb463af7d58b6bfaa18b2a4de9829f0f79e8ce663dfa9261bf7810e9accd
    unpacks_to: devkit
  - url: http://ai.stanford.edu/~jkrause/car196/cars_test_annos_withlabels.mat
    checksum: sha256:790f75be8ea34eeded134cc559332baf23e30e91367e9ddca97d26ed9b895f05
  - url: http://ai.stanford.edu/~jkrause/car196/cars_train.tgz
    checksum: sha256:512b227b30e2f0a8aab9e09485786ab4479582073a144998da74d64b801fd288
    unpacks_to: cars_train
  - url: http://ai.stanford.edu/~jkrause/car196/cars_test.tgz
    checksum: sha256:bffea656d6f425cba3c91c6d83336e4c5f86c6cffd8975b0f375d3a10da8e243
    unpacks_to: cars_test
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The links are reported dead, so expect to supply the four files yourself.
  - >-
    The checksums are those that TensorFlow Datasets lists. Some other projects swap those of
    car_devkit.tgz and cars_train.tgz.
  - The citation and the terms were not checked with the publisher.
