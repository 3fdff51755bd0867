title: Imagenette, ten classes of ImageNet
citation: >-
  J. Howard, "Imagenette", 2019, from J. Deng et al., "ImageNet: A Large-Scale Hierarchical Image
  Database", CVPR 2009.
terms: Those of ImageNet, which is for non-commercial research and education.
layout: class-folders
split: The training folder alone. A fixed random quarter of each class is the test set.
downloads:
  - url: https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-320.tgz
    checksum: md5:3df6f0d01a2c9592104656642f5e78a3
    take: imagenette2-320/train
    unpacks_to: classes
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksum is the one that torchvision lists.
  - The citation and the terms were not checked with the publisher.
