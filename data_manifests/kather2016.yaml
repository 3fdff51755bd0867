title: Kather colorectal histology tiles
citation: >-
  J. N. Kather et al., "Multi-class texture analysis in colorectal cancer histology", Scientific
  Reports 6:27988, 2016. Data: doi 10.5281/zenodo.53169.
terms: CC BY 4.0.
layout: kather-folders
split: >-
  There is no official split, so a fixed random quarter of each class is the test set. Both sides
  share the same ten slides: accuracy overstates what new patients would get.
downloads:
  - url: https://zenodo.org/record/53169/files/Kather_texture_2016_image_tiles_5000.zip
    checksum: sha256:936d0b95ae0f04f1f7b18a2b7e8c55776c3e887d102f645bcee752d1a6626a32
    unpacks_to: Kather_texture_2016_image_tiles_5000
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksum is the one that TensorFlow Datasets lists.
  - The terms come from a third party's credit line.
