# 8,000 MNIST digits in five tasks of two classes, on a small CNN trained from scratch.
data: mnist10k
tasks: 5
features: false
methods:
  - method: joint
    options: &small {network: small-cnn, input_size: 28, hidden_units: 128, epochs: 4}
  - {method: fine-tuning, options: *small}
  - {method: feature-extraction, label: feature extraction, options: *small}
  - {method: icarl, label: iCaRL, options: {<<: *small, memory: 500, epochs: 10}}
  - {method: eeil, label: EEIL, options: {<<: *small, memory: 500, balanced_epochs: 8}}
  - {method: bic, label: BiC, options: {<<: *small, memory: 500}}
  - {method: esgr, label: ESGR, options: {<<: *small, memory: 500, epochs: 3, gan_steps: 300}}
  - {method: dgr, label: DGR, options: {<<: *small, epochs: 2, gan_steps: 600}}
  - {method: packnet, label: PackNet, options: &packnet {<<: *small, retrain_epochs: 2}}
  - {method: piggyback, label: Piggyback, options: *small}
  - &gated # only the gate uses the backbone
    method: packnet-gated
    label: PackNet + gate
    options: *packnet
    backbone: resnet18
    image_size: 32
    features: true
  - {<<: *gated, method: piggyback-gated, label: Piggyback + gate, options: *small}

profiles:
  full: {seeds: [0, 1, 2]}
  quick: {}
  cpu: {}
