"""The page of layers is current, and the layers and tests behind it are complete."""

import runpy

from support.configurations import GENERATORS
from support.peers import ROOT

TOOL = runpy.run_path(str(ROOT / "tools" / "generate_layer_docs.py"))
LAYERS = TOOL["built_in_layers"]()
MASTER = """
    AbsVal Accuracy ArgMax BNLL BatchNorm BatchReindex Bias Clip Concat ContrastiveLoss Convolution
    Crop Data Deconvolution Dropout DummyData ELU Eltwise Embed EuclideanLoss Exp Filter Flatten
    HDF5Data HDF5Output HingeLoss Im2col ImageData InfogainLoss InnerProduct Input LRN LSTM LSTMUnit
    Log MVN MemoryData MultinomialLogisticLoss PReLU Parameter Pooling Power Python RNN ReLU
    Reduction Reshape SPP Scale Sigmoid SigmoidCrossEntropyLoss Silence Slice Softmax
    SoftmaxWithLoss Split Swish TanH Threshold Tile WindowData
"""


def test_the_page_is_current():
    current = TOOL["PAGE"].read_text(encoding="utf-8") == TOOL["page"]()
    assert current, "run tools/generate_layer_docs.py"


def test_every_type_of_caffe_exists_and_every_computing_one_has_random_configurations():
    types = set(MASTER.split())
    assert len(types) == 61
    assert types <= {name for names in LAYERS.values() for name in names}
    untested = types - {name.partition("/")[0] for name in GENERATORS}
    assert {name for name in untested if "Data" not in name} == {"HDF5Output", "Input", "Python"}


def test_every_message_of_caffe_is_read_by_a_layer_and_explains_its_fields():
    read = {field for cls in LAYERS for field in cls.fields}
    for name, field in TOOL["LAYER_FIELDS"].items():
        if name.endswith("_param") and field.number <= 148:
            assert name in read
            assert all(TOOL["comment"](inner) for inner in field.message_type.fields), name
