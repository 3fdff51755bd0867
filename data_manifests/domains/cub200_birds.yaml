title: 20 kinds of birds
source: cub200
classes: 20
train_per_class: 30
test_per_class: 10
shorter_side: 160
