title: 15 kinds of scenes, in grey
source: scenes15
train_per_class: 30
test_per_class: 10
shorter_side: 160
