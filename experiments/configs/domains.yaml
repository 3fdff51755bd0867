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
  thesis: &thesis # for a GPU: whole InceptionResNetV2 networks are fine-tuned
    resplit: 0.25
    backbone: timm/inception_resnet_v2.tf_in1k
    image_size: 256
    clock: wall
    methods:
      - &autexp
        method: autexp
        label: AutExp
        gate_backbone: timm/vgg16.tv_in1k-flat
        gate_statistics_from: imagenette
        shared_layers: 0
        options: {validation: 0.25, start_from_related: false}
  cpu: # the same on few images and epochs, with only the last block fine-tuned
    <<: *thesis
    clock: cpu
    data:
      - domains/scenes15
      - domains/cub200_birds
      - domains/flowers102
      - domains/ucmerced_aerial
      - domains/colorectal_histology
    train_per_class: 12
    test_per_class: 4
    methods:
      - <<: *autexp
        gate_statistics_from: domains/caltech101_objects
        shared_layers: 239
        options: {validation: 0.25, start_from_related: false, epochs: 4, views: 0}
