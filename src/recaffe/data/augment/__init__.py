"""The forks' changes to an image and its boxes, before Caffe's own crop, mirror, mean and scale.

In SSD's order they are distort, expand, sample a crop, resize and noise. The first four are drawn
before any pixel is touched. Then only the pixels that the result shows are read, and no canvas is
ever made.

    pipeline    all the steps for one image
    crops       expansion, SSD's samplers and YOLO's jitter
    sizes       SSD's resize policies, and NVIDIA's and Intel's random resizes
    boxes       what those do to boxes
    colors      distortion
    resampling  OpenCV's five interpolations
    kernels     the compiled loops of the last two
    plain       the same in NumPy
    noise       the filters of `noise_param`
    fields      reading and checking the settings
"""
