title: 6 kinds of waste
source: trashnet
train_per_class: 160
test_per_class: 50
shorter_side: 192
