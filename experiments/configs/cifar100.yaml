# CIFAR-100 in tasks of randomly drawn classes: thesis figures 4.2 to 4.12.
data: cifar100
tasks: [2, 5, 10, 20, 50]
class_orders: [1993, 1994, 1995]
methods:
  - bayesgate
  - {method: autexp, label: AutExp}
  - {method: bayexp, label: BayExp}
  - {method: autbay, label: AutBay}
  - {method: linear-probe, label: linear probe, at_once: true}

profiles:
  full: {}
  quick: {train_per_class: 50, test_per_class: 20, class_orders: [1993]}
  thesis: &thesis # for a GPU: whole VGG16 networks are fine-tuned
    backbone: timm/vgg16.tv_in1k
    image_size: 128
    clock: wall
    methods:
      - &autexp
        method: autexp
        label: AutExp
        gate_backbone: timm/vgg16.tv_in1k-early
        gate_statistics_from: imagenette
        shared_layers: 0
        options: {start_from_related: false}
      - &bayexp
        method: bayexp
        label: BayExp
        shared_layers: 0
        options: &listing {samples: 100, uncertainty: top-class} # listing 4.1
      - <<: *autexp
        method: autbay
        label: AutBay
        options: {<<: *listing, start_from_related: false}
  cpu: # the same on few images and epochs, with only the last convolution fine-tuned
    <<: *thesis
    clock: cpu
    tasks: [2, 5, 10, 20]
    class_orders: [1993]
    train_per_class: 10
    test_per_class: 3
    tests: 2
    methods:
      - &small
        <<: *autexp
        gate_statistics_from: domains/caltech101_objects
        shared_layers: 12
        options: {<<: &short {epochs: 4, views: 0, validation: 0}, start_from_related: false}
      - {<<: *bayexp, shared_layers: 12, options: {<<: [*listing, *short]}}
      - <<: *small
        method: autbay
        label: AutBay
        options: {<<: [*listing, *short], start_from_related: false, threshold_images: 50}
