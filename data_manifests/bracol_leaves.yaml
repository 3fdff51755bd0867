title: BRACOL, whole coffee leaves
citation: >-
  J. G. M. Esgario, R. A. Krohling, J. A. Ventura, "Deep learning for classification and severity
  estimation of coffee leaf biotic stress", Computers and Electronics in Agriculture 169:105162,
  2020. Data: doi 10.17632/yy2k5y8mxg.1.
terms: Given as CC BY 4.0.
layout: bracol-leaves
split: The leaves with at most one stress. A fixed random quarter of each class is the test set.
downloads:
  # The authors' repository, pinned by its commit.
  - url: https://github.com/esgario/lara2018/archive/a6c38b69.tar.gz
    checksum: null
    take: lara2018-*
    unpacks_to: lara2018
unverified:
  - The layout is that of the repository; no download of its archive was tried.
  - No checksum is known, so the download is used unverified, with a warning.
  - The terms were not checked with the publisher.
  - The masks are taken to be red on the lesions; the original files were not looked at.
