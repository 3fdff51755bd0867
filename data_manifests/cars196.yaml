title: Stanford Cars
citation: >-
  J. Krause, M. Stark, J. Deng, L. Fei-Fei, "3D Object Representations for Fine-Grained
  Categorization", 2013.
terms: For research purposes only.
layout: cars-mat
split: The official split, of whole images.
downloads:
  # Stanford's addresses are dead (pytorch/vision issue 7545). This is a third party's copy.
  - url: https://github.com/jhpohovey/StanfordCars-Dataset/archive/refs/heads/main.tar.gz
    checksum: null
    take: "*/stanford_cars"
    unpacks_to: stanford_cars
unless_present: devkit # beside cars_train/, cars_test/ and cars_test_annos_withlabels.mat
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - No checksum or commit of the copy is known, so it is used unverified, with a warning.
  - The citation and the terms were not checked with the publisher.
