title: TrashNet
citation: G. Thung, M. Yang, "Classification of Trash for Recyclability Status", 2016.
terms: MIT.
layout: class-folders
split: >-
  A fixed random quarter of each class is the test set. One object may have been photographed more
  than once.
downloads:
  - url: https://github.com/garythung/trashnet/raw/master/data/dataset-resized.zip
    checksum: null
    take: dataset-resized
    unpacks_to: classes
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - No checksum is known, so the download is used unverified, with a warning.
