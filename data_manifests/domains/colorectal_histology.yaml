title: 8 kinds of tissue
source: kather2016
classes:
  01_TUMOR: tumor
  02_STROMA: stroma
  03_COMPLEX: complex
  04_LYMPHO: lympho
  05_DEBRIS: debris
  06_MUCOSA: mucosa
  07_ADIPOSE: adipose
  08_EMPTY: empty
train_per_class: 100
test_per_class: 40
shorter_side: 160
