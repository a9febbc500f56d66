"""The folder that `caffe run` puts on PYTHONPATH, for the interpreters that a script starts."""
