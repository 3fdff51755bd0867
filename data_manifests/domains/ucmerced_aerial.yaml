title: 20 kinds of land use, from the air
source: ucmerced
classes: # without forest, which is also a scene
  [agricultural, airplane, baseballdiamond, beach, buildings, chaparral, denseresidential,
   freeway, golfcourse, harbor, intersection, mediumresidential, mobilehomepark, overpass,
   parkinglot, river, runway, sparseresidential, storagetanks, tenniscourt]
train_per_class: 30
test_per_class: 10
shorter_side: 160
