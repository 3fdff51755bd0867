title: 5 kinds of spots on coffee leaves
source: bracol_symptoms
classes:
  1_health: healthy
  2_miner: miner
  3_rust: rust
  4_phoma: phoma
  5_cercospora: cercospora
train_per_class: 120
test_per_class: 150
shorter_side: 160
keep_split: true
