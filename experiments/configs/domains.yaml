# A data set a task, each from another domain: thesis figures 3.3 and 3.4.
data: [indoor67, cub200, flowers102, cars196, aircraft]
methods:
  - bayesgate
  - {method: autexp, label: AutExp}
  - {method: linear-probe, label: linear probe, at_once: true}

profiles:
  full: {}
  quick:
    data:
      - domains/scenes15
      - domains/cub200_birds
      - domains/flowers102
      - domains/caltech101_objects
      - domains/ucmerced_aerial
      - domains/colorectal_histology
  thesis: # for a GPU: whole InceptionResNetV2 networks are fine-tuned
    resplit: 0.25
    backbone: inception-resnet-v2
    image_size: 256
    clock: wall
    methods:
      - method: autexp
        label: AutExp
        gate_backbone: vgg16
        shared_layers: 0
        options: {validation: 0.25, start_from_related: false}
