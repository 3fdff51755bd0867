title: 20 kinds of vehicles and objects
source: caltech101
classes:
  [airplanes, camera, car_side, cellphone, chair, chandelier, cup, electric_guitar, ewer, ferry,
   grand_piano, helicopter, ketch, lamp, laptop, Motorbikes, soccer_ball, stapler, stop_sign,
   watch]
train_per_class: 30
test_per_class: 10
shorter_side: 160
