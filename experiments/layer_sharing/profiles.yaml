# docs/research/layer-sharing.md explains the keys.
# `quick` is sized for an hour of one core, `cpu` for three hours, and the others for a GPU.
quick:
  curve: &curve
    data: mnist10k
    backbone: resnet50
    image_size: 32
    train_per_class: 50
    validation_per_class: 300
    options: {epochs: 2, batch_size: 64, learning_rate: 2.0e-4, views: 0, validation: 0}
    base_data: cifar100
    base_per_class: 5
    drops: [1, 2, 3, 5]
    seeds: 20
    synthetic_curves: 20
  cases: &cases
    data: cifar100
    backbone: resnet50
    image_size: 32
    train_per_class: 50
    validation_per_class: 15
    test_per_class: 20
    options: {epochs: 2, batch_size: 64, learning_rate: 2.0e-4, views: 0, validation: 0}
    class_order: 1993
    budget: 10
    strategies: [bayes]
    cases:
      - {base: 70, new: 30, drops: [2, 3]}
      - {base: 60, new: 30, drops: [2]}
      - {base: 60, new: 10, skip: 30, drops: [2]}
    gates:
      - {backbone: resnet50, image_size: 32}
      - {backbone: dinov2-small, image_size: 224}

# The slides' 70+30 on all of CIFAR-100.
cpu:
  cases:
    <<: *cases
    image_size: 64
    train_per_class: 450
    validation_per_class: 50
    spread_validation: true
    test_per_class: 100
    options:
      {epochs: 2, base_epochs: 2, batch_size: 64, learning_rate: 2.0e-4, decay: cosine, views: 0, validation: 0}
    least_base_accuracy: 0.7
    fallbacks: [{image_size: 64, options: {base_epochs: 3}}, {image_size: 96}]
    budget: 6
    cases:
      - {base: 70, new: 30, drops: [2, 3]}
      - {base: 70, new: 30, drops: [], judged_by: new, cuts: [53, 0, 47, 39, 24, 43]}
      - base: 70
        new: 8
        new_data: domains/colorectal_histology
        drops: [2]
        judged_by: new
        cuts: [53, 0]
        epochs: 8
        test_per_class: 40
    gates: []

# Every image, still small.
full:
  curve: &full-curve
    <<: *curve
    train_per_class: 400
    options: {epochs: 5, batch_size: 64, views: 0, validation: 0}
    base_per_class: 50
  cases: &full-cases
    <<: *cases
    image_size: 64
    train_per_class: 450
    validation_per_class: 50
    spread_validation: true
    test_per_class: 100
    options: {epochs: 10, base_epochs: 20, batch_size: 128, views: 2, flip: true, validation: 0.05}
    strategies: [bayes, slides]
    gates:
      - {backbone: resnet50, image_size: 64}
      - {backbone: dinov2-small, image_size: 224}

# Every image at ResNet-50's own size. The slides give neither a size nor a schedule.
thesis:
  curve:
    <<: *full-curve
    image_size: 224
  cases:
    <<: *full-cases
    image_size: 224
    gates:
      - {backbone: resnet50, image_size: 224}
      - {backbone: dinov2-small, image_size: 224}
