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
  thesis: # for a GPU: whole VGG16 networks are fine-tuned
    backbone: vgg16
    clock: wall
    methods:
      - &small
        method: autexp
        label: AutExp 32 px
        image_size: 32
        gate_backbone: vgg16-early
        shared_layers: 0
        options: {start_from_related: false}
      - {<<: *small, label: AutExp 128 px, image_size: 128}
