"""`python -m caffe` is the `caffe` command."""

import sys

from recaffe.cli import main

if __name__ == "__main__":
    sys.exit(main())
