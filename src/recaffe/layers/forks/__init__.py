"""Layers that never reached BVLC's Caffe, but that published models need."""
