# CIFAR-100 at its own 32 px against 128 px by interpolation: thesis figures 3.5 to 3.8.
data: cifar100
tasks: [5, 10]
class_orders: [1993, 1994, 1995]
backbone: resnet50
methods:
  - {method: autexp, label: AutExp 32 px, image_size: 32}
  - {method: autexp, label: AutExp 128 px, image_size: 128}

profiles:
  full: {}
  quick: {train_per_class: 50, test_per_class: 20, class_orders: [1993]}
  thesis: &thesis # for a GPU: whole VGG16 networks are fine-tuned
    backbone: timm/vgg16.tv_in1k
    clock: wall
    methods:
      - &whole
        method: autexp
        label: AutExp 32 px
        image_size: 32
        gate_backbone: timm/vgg16.tv_in1k-early
        gate_statistics_from: imagenette
        shared_layers: 0
        options: {start_from_related: false}
      - {<<: *whole, label: AutExp 128 px, image_size: 128}
  cpu: # as in cifar100.yaml, whose runs at 128 px it shares
    <<: *thesis
    clock: cpu
    class_orders: [1993]
    train_per_class: 10
    test_per_class: 3
    tests: 2
    methods:
      - &small
        <<: *whole
        gate_statistics_from: domains/caltech101_objects
        shared_layers: 12
        options: {epochs: 4, views: 0, validation: 0, start_from_related: false}
      - {<<: *small, label: AutExp 128 px, image_size: 128}
