title: CUB-200-2011
citation: >-
  C. Wah, S. Branson, P. Welinder, P. Perona, S. Belongie, "The Caltech-UCSD Birds-200-2011
  Dataset", CNS-TR-2011-001.
terms: Non-commercial research and education; copyright stays with the photographers.
layout: cub-lists
split: The official split, of whole images. Some are also in ImageNet, which backbones have seen.
downloads:
  - url: https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz
    checksum: sha256:0c685df5597a8b24909f6a7c9db6d11e008733779a671760afef78feb49bf081
    unpacks_to: CUB_200_2011
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksum is the one that TensorFlow Datasets lists for another copy of the same size.
  - The terms were not checked with the publisher.
