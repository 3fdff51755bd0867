# CIFAR-100 in ten tasks: the comparison methods and ours, all on the same frozen features.
data: cifar100
tasks: 10
class_orders: [1993]
methods:
  - bayesgate
  - {method: autexp, label: AutExp}
  - {method: bayexp, label: BayExp}
  - {method: autbay, label: AutBay}
  - {method: joint, options: {epochs: 5}}
  - fine-tuning
  - {method: feature-extraction, label: feature extraction, options: {hidden_units: 0}}
  - {method: icarl, label: iCaRL, options: {memory: 500}}
  - {method: eeil, label: EEIL, options: {memory: 500, balanced_epochs: 5}}
  - {method: bic, label: BiC, options: {memory: 500}}
  - {method: esgr, label: ESGR, options: {memory: 500, epochs: 4, gan_steps: 80, gan_units: 32, gan_components: 32}}
  - {method: dgr, label: DGR, options: {epochs: 3, gan_steps: 200}}
  - {method: packnet, label: PackNet}
  - {method: piggyback, label: Piggyback}
  - {method: packnet-gated, label: PackNet + gate}
  - {method: piggyback-gated, label: Piggyback + gate}

profiles:
  full: {}
  quick: &quick {train_per_class: 50, test_per_class: 20}
  cpu: *quick
  thesis: # for a GPU: ResNet-32 from scratch with 2,000 exemplars, on iCaRL's published schedule
    features: false
    clock: wall
    methods:
      - method: joint
        options: &resnet32
          network: resnet32
          augment: true
          epochs: 70
          batch_size: 128
          optimizer: sgd
          decay: step # to a fifth after epochs 49 and 63
          learning_rate: 0.1
          weight_decay: 0.0002
      - {method: fine-tuning, options: *resnet32}
      - {method: feature-extraction, label: feature extraction, options: *resnet32}
      - method: icarl
        label: iCaRL
        # Its authors' rate of 2 and penalty of 1e-5 * w^2 are for a mean over 100 outputs; we sum.
        options: {<<: *resnet32, memory: 2000, learning_rate: 0.02, weight_decay: 0.002}
      - {method: eeil, label: EEIL, options: {<<: *resnet32, memory: 2000}}
      - {method: bic, label: BiC, options: {<<: *resnet32, memory: 2000}}
      - method: esgr
        label: ESGR
        options:
          {<<: *resnet32, gan_steps: 10000, gan_units: 512, gan_components: 256, memory: 2000}
      - method: dgr
        label: DGR
        options: {<<: *resnet32, gan_steps: 10000, gan_units: 512, gan_components: 256}
      - {method: packnet, label: PackNet, options: {<<: *resnet32, retrain_epochs: 35}}
      - method: piggyback
        label: Piggyback
        options: {<<: *resnet32, optimizer: adam, learning_rate: 0.001, weight_decay: 0, mask_start: 0.05}
