title: UC Merced Land Use
citation: >-
  Y. Yang, S. Newsam, "Bag-Of-Visual-Words and Spatial Extensions for Land-Use Classification", ACM
  GIS 2010.
terms: For research purposes; cut from public-domain USGS imagery.
layout: class-folders
split: There is no official split, so a fixed random quarter of each class is the test set.
downloads:
  # TorchGeo's copy, which has the checksum of the university's own archive.
  - url: https://hf.co/datasets/torchgeo/ucmerced/resolve/7c5ef3454d9b1cccfa7ccde0c01fc8f00a45909a/UCMerced_LandUse.zip
    checksum: sha256:06c539ef28703a58fb07bd2837991ac7c48b813b00bb12ac197efd813a18daeb
    take: UCMerced_LandUse/Images
    unpacks_to: classes
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksum is the one that TorchGeo lists.
