title: MIT Indoor-67
citation: A. Quattoni, A. Torralba, "Recognizing Indoor Scenes", CVPR 2009.
terms: No licence is known.
layout: indoor-lists
split: The official lists of training and test images, which leave out part of the archive.
downloads:
  - url: http://groups.csail.mit.edu/vision/LabelMe/NewImages/indoorCVPR_09.tar
    checksum: null
    unpacks_to: Images
  - url: http://web.mit.edu/torralba/www/TrainImages.txt
    checksum: null
  - url: http://web.mit.edu/torralba/www/TestImages.txt
    checksum: null
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - No checksum is known, so downloads are used unverified, with a warning.
  - The citation and the terms were not checked with the publisher.
