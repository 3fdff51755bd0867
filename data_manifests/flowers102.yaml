title: Oxford Flowers-102
citation: >-
  M.-E. Nilsback, A. Zisserman, "Automated Flower Classification over a Large Number of Classes",
  ICVGIP 2008.
terms: No licence is known; most images were collected from the web.
layout: flowers-mat
split: >-
  The official training and validation sets together, and the official test set. The files give no
  class names, so labels run from flower_001 to flower_102.
downloads:
  - url: https://www.robots.ox.ac.uk/~vgg/data/flowers/102/102flowers.tgz
    checksum: md5:52808999861908f626f3c1f4e79d11fa
    unpacks_to: jpg
  - url: https://www.robots.ox.ac.uk/~vgg/data/flowers/102/imagelabels.mat
    checksum: md5:e0620be6f572b9609742df49c70aed4d
  - url: https://www.robots.ox.ac.uk/~vgg/data/flowers/102/setid.mat
    checksum: md5:a5357ecc9cb78c4bef273ce3793fc85c
unverified:
  - The addresses and the layout come from other projects' code; no download was tried.
  - The checksums are those that torchvision lists.
  - The terms were not checked with the publisher.
