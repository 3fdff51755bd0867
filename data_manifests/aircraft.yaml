title: FGVC-Aircraft
citation: >-
  S. Maji, E. Rahtu, J. Kannala, M. Blaschko, A. Vedaldi, "Fine-Grained Visual Classification of
  Aircraft", 2013.
terms: Non-commercial research; copyright stays with the photographers.
layout: aircraft-lists
split: The official trainval and test lists, labelled by variant. The copyright banner is not cut off.
downloads:
  - url: http://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft/archives/fgvc-aircraft-2013b.tar.gz
    checksum: sha256:e4e323d410e29f0370c81eabdcbb0e2b813acea1de22891b70b58ff41bfc9834
    unpacks_to: fgvc-aircraft-2013b
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksum was seen in one third-party project only.
  - The citation and the terms were not checked with the publisher.
