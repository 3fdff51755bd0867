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
  thesis: # for a GPU: whole VGG16 networks are fine-tuned
    backbone: vgg16
    image_size: 128
    clock: wall
    methods:
      - method: autexp
        label: AutExp
        gate_backbone: vgg16-early
        shared_layers: 0
        options: {start_from_related: false}
      - method: bayexp
        label: BayExp
        shared_layers: 0
        options: {samples: 100, uncertainty: top-class} # listing 4.1
      - method: autbay
        label: AutBay
        gate_backbone: vgg16-early
        shared_layers: 0
        options: {samples: 100, uncertainty: top-class, start_from_related: false}
