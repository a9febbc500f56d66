"""Caffe's files: the schema, and the way from bytes to messages and arrays and back."""
