# AlexNet on one 224x224 image
# The single-tower form of Krizhevsky, 2014, with torchvision's channel counts.
# A fully connected layer is a convolution with one output position.
layers:
  - {name: conv1, conv: {C: 3, K: 64, P: 55, Q: 55, R: 11, S: 11, stride: 4}}
  - {name: pool1, pool: {R: 3, S: 3, stride: 2}, reads: conv1}
  - {name: conv2, conv: {C: 64, K: 192, P: 27, Q: 27, R: 5, S: 5}, reads: pool1}
  - {name: pool2, pool: {R: 3, S: 3, stride: 2}, reads: conv2}
  - {name: conv3, conv: {C: 192, K: 384, P: 13, Q: 13, R: 3, S: 3}, reads: pool2}
  - {name: conv4, conv: {C: 384, K: 256, P: 13, Q: 13, R: 3, S: 3}, reads: conv3}
  - {name: conv5, conv: {C: 256, K: 256, P: 13, Q: 13, R: 3, S: 3}, reads: conv4}
  - {name: pool5, pool: {R: 3, S: 3, stride: 2}, reads: conv5}
  - {name: fc6, conv: {C: 9216, K: 4096, P: 1, Q: 1, R: 1, S: 1}, reads: pool5}
  - {name: fc7, conv: {C: 4096, K: 4096, P: 1, Q: 1, R: 1, S: 1}, reads: fc6}
  - {name: fc8, conv: {C: 4096, K: 1000, P: 1, Q: 1, R: 1, S: 1}, reads: fc7}
