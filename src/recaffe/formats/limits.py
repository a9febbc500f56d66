"""Bounds on what a file may ask for, far above real use. The troubleshooting page lists them."""

#: Bytes in a prototxt.
MAX_TEXT_BYTES = 2**27
#: Bytes in a caffemodel or solverstate. Caffe itself stops at 2 GiB.
MAX_BINARY_BYTES = 2**36
#: Levels of braces in a prototxt, or of groups in an HDF5 file.
MAX_DEPTH = 100
#: Layers, or blobs in one list, in a file.
MAX_ENTRIES = 1_000_000
#: Axes of a blob, as in Caffe.
MAX_AXES = 32
#: Elements of a blob, as in Caffe.
MAX_ELEMENTS = 2**31 - 1
