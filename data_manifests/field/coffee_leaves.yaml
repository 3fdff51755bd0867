title: Whole coffee leaves, healthy or under one of 4 stresses
source: bracol_leaves
train_per_class: 130
test_per_class: 60
shorter_side: 224
masks: lara2018/segmentation/dataset/annotations/*/{stem}_mask.png
