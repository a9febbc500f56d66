"""The files in a fine-tuning's folder.

They name each other by relative paths, so that the folder can be moved. Such a path is first tried
from the working directory, so those names are not ones that a user is likely to have there.
"""

SOLVER = "solver.prototxt"
NET = "finetune.prototxt"
START = "finetune_start.caffemodel"
MEAN = "finetune_mean.binaryproto"
TRAIN_LIST, TEST_LIST = "finetune_train.txt", "finetune_test.txt"
SNAPSHOT_PREFIX = "snapshots/finetune"
LOG = "finetune_log.jsonl"

DEPLOY, WEIGHTS, LABELS = "deploy.prototxt", "deploy.caffemodel", "labels.txt"
#: Each is written as .csv and as .svg.
CURVES, CONFUSION = "curves", "confusion"
