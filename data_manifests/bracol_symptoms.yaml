title: BRACOL, crops of coffee leaf symptoms
citation: >-
  J. G. M. Esgario, R. A. Krohling, J. A. Ventura, "Deep learning for classification and severity
  estimation of coffee leaf biotic stress", Computers and Electronics in Agriculture 169:105162,
  2020. Data: doi 10.17632/yy2k5y8mxg.1.
terms: The repository is MIT. Some crops come from Embrapa's Digipathos, whose terms were not seen.
layout: bracol-symptoms
split: The authors' training and test sets.
downloads:
  # The authors' repository, pinned by its commit.
  - url: https://github.com/esgario/lara2018/archive/a6c38b69.tar.gz
    checksum: null
    take: lara2018-*/classification/dataset/symptom
    unpacks_to: symptom
unverified:
  - The layout is that of the repository; no download of its archive was tried.
  - No checksum is known, so the download is used unverified, with a warning.
  - The terms were not checked with the publisher.
