title: Caltech-101
citation: >-
  L. Fei-Fei, R. Fergus, P. Perona, "Learning Generative Visual Models from Few Training Examples",
  CVPR Workshop 2004.
terms: Given as CC BY 4.0; the images were collected from the web.
layout: class-folders
split: There is no official split, so a fixed random quarter of each class is the test set.
downloads:
  - url: https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip
    checksum: md5:3138e1922a9193bfa496528edbbc45d0
    take: caltech-101/101_ObjectCategories.tar.gz
    unpacks_to: classes
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksum was seen in one third-party project only.
  - The citation and the terms were not checked with the publisher.
