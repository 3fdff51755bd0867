title: 15-Scene
citation: S. Lazebnik, C. Schmid, J. Ponce, "Beyond Bags of Features", CVPR 2006.
terms: No licence is known.
layout: class-folders
split: >-
  The copy's test folder alone, since its training folder lacks a class. A fixed random quarter of
  each class is the test set.
downloads:
  # A third party's copy, pinned by its commit.
  - url: https://github.com/TrungTVo/spatial-pyramid-matching-scene-recognition/archive/7ecaece23a59d04e7c17e86c8f3267d25b7e958c.tar.gz
    checksum: null
    take: "*/data/test"
    unpacks_to: classes
unverified:
  - The layout is that of the repository; no download of its archive was tried.
  - No checksum is known, so the download is used unverified, with a warning.
  - The citation and the terms were not checked with the publisher.
