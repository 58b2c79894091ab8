# ResNet-50 on one 224x224 image
# He et al., 2016, with the stride on the 3x3 convolutions (v1.5).
# A fully connected layer is a convolution with one output position.
layers:
  - {name: conv1, conv: {C: 3, K: 64, P: 112, Q: 112, R: 7, S: 7, stride: 2}}
  - {name: res2a_reduce, conv: {C: 64, K: 64, P: 56, Q: 56, R: 1, S: 1}}
  - {name: res2_3x3, conv: {C: 64, K: 64, P: 56, Q: 56, R: 3, S: 3}, count: 3}
  - {name: res2_expand, conv: {C: 64, K: 256, P: 56, Q: 56, R: 1, S: 1}, count: 3}
  - {name: res2a_shortcut, conv: {C: 64, K: 256, P: 56, Q: 56, R: 1, S: 1}}
  - {name: res2_reduce, conv: {C: 256, K: 64, P: 56, Q: 56, R: 1, S: 1}, count: 2}
  - {name: res3a_reduce, conv: {C: 256, K: 128, P: 56, Q: 56, R: 1, S: 1}}
  - {name: res3a_3x3, conv: {C: 128, K: 128, P: 28, Q: 28, R: 3, S: 3, stride: 2}}
  - {name: res3_3x3, conv: {C: 128, K: 128, P: 28, Q: 28, R: 3, S: 3}, count: 3}
  - {name: res3_expand, conv: {C: 128, K: 512, P: 28, Q: 28, R: 1, S: 1}, count: 4}
  - {name: res3a_shortcut, conv: {C: 256, K: 512, P: 28, Q: 28, R: 1, S: 1, stride: 2}}
  - {name: res3_reduce, conv: {C: 512, K: 128, P: 28, Q: 28, R: 1, S: 1}, count: 3}
  - {name: res4a_reduce, conv: {C: 512, K: 256, P: 28, Q: 28, R: 1, S: 1}}
  - {name: res4a_3x3, conv: {C: 256, K: 256, P: 14, Q: 14, R: 3, S: 3, stride: 2}}
  - {name: res4_3x3, conv: {C: 256, K: 256, P: 14, Q: 14, R: 3, S: 3}, count: 5}
  - {name: res4_expand, conv: {C: 256, K: 1024, P: 14, Q: 14, R: 1, S: 1}, count: 6}
  - {name: res4a_shortcut, conv: {C: 512, K: 1024, P: 14, Q: 14, R: 1, S: 1, stride: 2}}
  - {name: res4_reduce, conv: {C: 1024, K: 256, P: 14, Q: 14, R: 1, S: 1}, count: 5}
  - {name: res5a_reduce, conv: {C: 1024, K: 512, P: 14, Q: 14, R: 1, S: 1}}
  - {name: res5a_3x3, conv: {C: 512, K: 512, P: 7, Q: 7, R: 3, S: 3, stride: 2}}
  - {name: res5_3x3, conv: {C: 512, K: 512, P: 7, Q: 7, R: 3, S: 3}, count: 2}
  - {name: res5_expand, conv: {C: 512, K: 2048, P: 7, Q: 7, R: 1, S: 1}, count: 3}
  - {name: res5a_shortcut, conv: {C: 1024, K: 2048, P: 7, Q: 7, R: 1, S: 1, stride: 2}}
  - {name: res5_reduce, conv: {C: 2048, K: 512, P: 7, Q: 7, R: 1, S: 1}, count: 2}
  - {name: fc, conv: {C: 2048, K: 1000, P: 1, Q: 1, R: 1, S: 1}}
