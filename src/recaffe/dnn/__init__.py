"""The reader shaped like OpenCV 4's, which users know as `caffe.dnn`."""
