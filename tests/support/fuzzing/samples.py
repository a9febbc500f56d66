"""The valid inputs that are mutated: a tiny net for each layer type, and one whole training run."""

import io
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record, image_record
from recaffe.formats.weights import StoredBlob, blob_to_proto
from support.layers import layer_case

X = (2, 4, 5, 6)
SCORES, LABELS = (3, 4), (3,)
_FILLER = 'weight_filler { type: "xavier" }'
_CONVOLUTION = f"convolution_param {{ num_output: 4 kernel_size: 3 pad: 1 {_FILLER} }}"
_RECURRENT = f"recurrent_param {{ num_output: 3 {_FILLER} }}"
_TRANSFORM = 'transform_param { crop_size: 4 mirror: true mean_file: "mean" }'

_UNARY = """AbsVal BN BNLL BatchNorm Bias Dropout ELU Exp Flatten Log LRN MVN Normalize
    NormalizeBBox PReLU Power ReLU ReLU6 Reduction Sigmoid Softmax Swish TanH Threshold Upsample
    GELU HardSigmoid HardSwish Identity LayerNorm Mish Softplus"""
_WINDOWED = "Convolution ConvolutionDepthwise Deconvolution DepthwiseConvolution Im2col"
_BINARY = "Concat Crop Eltwise EuclideanLoss SigmoidCrossEntropyLoss SmoothL1Loss"
_LABELLED = "Accuracy BatchReindex Filter HingeLoss MultinomialLogisticLoss SoftmaxWithLoss"

#: Type, fields, bottoms' shapes and, if it is not 1, the number of tops.
LAYERS = [
    *((name, "", [X]) for name in _UNARY.split()),
    *((name, _CONVOLUTION, [X]) for name in _WINDOWED.split()),
    *((name, "", [X, X]) for name in _BINARY.split()),
    *((name, "", [SCORES, LABELS]) for name in _LABELLED.split()),
    ("ArgMax", "argmax_param { top_k: 2 }", [X]),
    ("GroupNorm", "group_norm_param { num_groups: 2 }", [X]),
    ("Axpy", "", [(2, 4, 1, 1), X, X]),
    ("Bias", "", [X, (4, 5)]),
    ("BN", "bn_param { frozen: true }", [X]),
    ("Clip", "clip_param { min: 0 max: 1 }", [X]),
    ("ContrastiveLoss", "", [SCORES, SCORES, LABELS]),
    ("Convolution", _CONVOLUTION, [(1, 2, 3, 4, 5)]),
    ("Convolution", "convolution_param { num_output: 4 group: 4 kernel_size: 3 stride: 2 }", [X]),
    ("CropCenter", "crop_center_param { crop_size: [0, 0, 1, 1] }", [X]),
    ("Data", f'data_param {{ source: "db" batch_size: 2 }} {_TRANSFORM}', [], 2),
    ("DetectionOutput", "detection_output_param { num_classes: 2 }", [(1, 12), (1, 6), (1, 2, 12)]),
    ("DummyData", "dummy_data_param { shape { dim: [2, 3] } data_filler { } }", []),
    ("Embed", f"embed_param {{ num_output: 2 input_dim: 3 {_FILLER} }}", [LABELS]),
    ("HDF5Data", 'hdf5_data_param { source: "hdf5.txt" batch_size: 2 }', [], 2),
    ("HDF5Output", 'hdf5_output_param { file_name: "out.h5" }', [SCORES, LABELS], 0),
    ("ImageData", f'image_data_param {{ source: "images.txt" }} {_TRANSFORM}', [], 2),
    ("InfogainLoss", "", [SCORES, LABELS, (1, 1, 4, 4)]),
    ("InnerProduct", f"inner_product_param {{ num_output: 3 {_FILLER} }}", [X]),
    ("Input", "input_param { shape { dim: [2, 3] } }", []),
    ("Interp", "interp_param { zoom_factor: 2 }", [X]),
    ("LSTM", _RECURRENT, [(3, 2, 4), (3, 2)]),
    ("LSTMUnit", "", [(1, 2, 3), (1, 2, 12), (1, 2)], 2),
    ("MemoryData", "memory_data_param { batch_size: 2 channels: 1 height: 2 width: 2 }", [], 2),
    ("Parameter", "parameter_param { shape { dim: [2, 3] } }", []),
    ("Permute", "permute_param { order: [0, 2, 3, 1] }", [X]),
    ("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", [X], 2),
    ("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }", [X]),
    ("Pooling", "pooling_param { kernel_size: 2 kernel_d: 2 }", [(1, 2, 3, 4, 5)]),
    ("PriorBox", "prior_box_param { min_size: 2 max_size: 3 aspect_ratio: 2 }", [X, X]),
    ("Proposal", "proposal_param { ratio: 1 scale: 2 }", [(1, 2, 3, 3), (1, 4, 3, 3), (1, 3)]),
    (
        "PSROIPooling",
        "psroi_pooling_param { spatial_scale: 1 output_dim: 1 group_size: 2 }",
        [X, (3, 5)],
    ),
    ("Reorg", "reorg_param { stride: 2 }", [(2, 4, 4, 6)]),
    ("Reshape", "reshape_param { shape { dim: [0, -1, 2] } }", [X]),
    ("RNN", _RECURRENT, [(3, 2, 4), (3, 2), (2, 5)]),
    ("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 2 }", [X, (3, 5)]),
    ("Scale", "scale_param { bias_term: true }", [X]),
    ("Scale", "scale_param { axis: 0 }", [X, (2, 4)]),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", [X]),
    ("Silence", "", [X], 0),
    ("Slice", "slice_param { slice_point: 1 }", [X], 2),
    ("Split", "", [X], 2),
    ("SPP", "spp_param { pyramid_height: 2 }", [X]),
    ("Tile", "tile_param { tiles: 2 }", [X]),
    ("Upsample", "", [X, X]),
    (
        "WindowData",
        f'window_data_param {{ source: "windows.txt" batch_size: 4 }} {_TRANSFORM}',
        [],
        2,
    ),
]
_MARGIN = f"{{ num_output: 3 type: QUADRUPLE {_FILLER} }}"
_C3D = "convolution3d_param { num_output: 2 kernel_size: 3 kernel_depth: 2 temporal_pad: 1 }"
CLIP, STEPS = (1, 2, 3, 4, 5), (4, 3, 5)
ONE_BOX = (1, 1, 1, 8)
# The forks' families that train: boxes and segments, then text, faces, video and flow.
LAYERS += [
    (
        "BoxAnnotatorOHEM",
        "box_annotator_ohem_param { roi_per_img: 2 }",
        [(3, 5), (3,), (3,), (3, 4)],
        2,
    ),
    (
        "DenseImageData",
        'dense_image_data_param { source: "pairs.txt" batch_size: 2 mirror: true }',
        [],
        2,
    ),
    (
        "ImageSegData",
        'image_data_param { source: "pairs.txt" label_type: PIXEL } '
        "transform_param { crop_size: 6 scale_factors: 0.5 }",
        [],
        3,
    ),
    ("MatWrite", 'mat_write_param { prefix: "out_" }', [X], 0),
    (
        "RegionLoss",
        "region_loss_param { num: 1 num_class: 1 biases: [1, 2] }",
        [(2, 6, 3, 3), (2, 10)],
    ),
    ("SegAccuracy", "", [(2, 3, 4, 5), (2, 1, 4, 5)]),
    ("SmoothL1LossOHEM", "", [X, X, X], 2),
    ("SoftmaxWithLossOHEM", "", [SCORES, LABELS], 3),
    (
        "YoloDetectionOutput",
        "yolo_detection_output_param { num_classes: 1 num_box: 1 biases: [1, 2] }",
        [(2, 6, 3, 3)],
    ),
    (
        "Yolov3",
        "yolov3_param { num: 1 num_class: 1 biases: [9, 20] mask: 0 }",
        [(2, 6, 3, 3), (2, 10)],
    ),
    (
        "Yolov3DetectionOutput",
        "yolov3_detection_output_param { num_classes: 1 num_box: 1 biases: [9, 20] "
        "mask: 0 anchors_scale: 8 mask_group_num: 1 }",
        [(2, 6, 3, 3)],
    ),
    ("AnnotatedData", 'data_param { source: "boxes" batch_size: 2 }', [], 2),
    (
        "DetectionEvaluate",
        "detection_evaluate_param { num_classes: 3 background_label_id: 2 }",
        [(1, 1, 3, 7), ONE_BOX],
    ),
    (
        "MultiBoxLoss",
        "multibox_loss_param { num_classes: 2 }",
        [(1, 12), (1, 6), (1, 2, 12), ONE_BOX],
    ),
    ("InfogainLoss", 'infogain_loss_param { source: "gains" }', [SCORES, LABELS]),
    ("BatchNorm", "batch_norm_param { scale_bias: true }", [X]),
    ("AutoCrop", "crop_param { offset: 0 }", [X, X]),
    ("CenterLoss", "center_loss_param { num_output: 3 }", [SCORES, LABELS]),
    ("ChannelNorm", "", [X]),
    ("ContinuationIndicator", "continuation_indicator_param { time_step: 3 batch_size: 2 }", []),
    ("Convolution3D", _C3D, [CLIP]),
    ("Correlation", "correlation_param { kernel_size: 1 max_displacement: 1 pad: 1 }", [X, X]),
    ("CTCGreedyDecoder", "", [STEPS]),
    ("CtcLoss", "ctc_loss_param { alphabet_size: 5 time_step: 4 }", [STEPS, (3, 2)]),
    ("Deconvolution3D", _C3D, [CLIP]),
    ("DenseBlock", "denseblock_param { numTransition: 2 growthRate: 2 }", [X]),
    (
        "EvalDetection",
        "eval_detection_param { side: 2 num_class: 1 num_object: 1 biases: [1, 2] }",
        [(2, 6, 2, 2), ONE_BOX],
    ),
    ("Flip", "", [X]),
    ("FlowWarp", "", [X, (2, 2, 5, 6)]),
    ("LabelsequenceAccuracy", "", [STEPS, (4, 2)]),
    ("LargeMarginInnerProduct", f"largemargin_inner_product_param {_MARGIN}", [SCORES, LABELS], 2),
    ("Lstm", f"lstm_param {{ num_output: 3 {_FILLER} }}", [STEPS]),
    ("MarginInnerProduct", f"margin_inner_product_param {_MARGIN}", [SCORES, LABELS], 2),
    (
        "NdConvolution",
        "convolution_param { num_output: 2 kernel_shape { dim: [2, 3, 3] } }",
        [CLIP],
    ),
    ("NdPooling", "pooling_param { kernel_shape { dim: [2, 3, 3] } }", [CLIP]),
    ("Padding", "padding_param { pad_beg: 1 }", [X]),
    ("Pooling3D", "pooling3d_param { kernel_size: 2 kernel_depth: 2 }", [CLIP]),
    ("Resample", "resample_param { height: 3 width: 8 }", [X]),
    ("Reverse", "", [X]),
    ("Transpose", "transpose_param { dim: [3, 0, 2, 1] }", [X]),
    ("VideoData", 'video_data_param { source: "clips.txt" new_length: 2 }', [], 2),
    ("WarpCTCLoss", "", [STEPS, (3, 2)]),
]
LAYER_NETS = [layer_case(*entry).text for entry in LAYERS]

TRAIN_NET = f"""name: "tiny"
layer {{ name: "data" type: "Data" top: "x" top: "label" {_TRANSFORM}
  data_param {{ source: "db" backend: LMDB batch_size: 2 shuffle: true }} }}
layer {{ name: "conv" type: "Convolution" bottom: "x" top: "c" {_CONVOLUTION}
  param {{ name: "w" lr_mult: 1 }} param {{ decay_mult: 0 }} }}
layer {{ name: "norm" type: "BatchNorm" bottom: "c" top: "c" }}
layer {{ name: "drop" type: "Dropout" bottom: "c" top: "c" include {{ phase: TRAIN }} }}
layer {{ name: "fc" type: "InnerProduct" bottom: "c" top: "y"
  inner_product_param {{ num_output: 3 {_FILLER} }} }}
layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "y" bottom: "label" top: "loss" }}
layer {{ name: "hits" type: "Accuracy" bottom: "y" bottom: "label" top: "hits"
  exclude {{ phase: TRAIN not_stage: "all" }} }}
"""
DEPLOY_NET = f"""input: "x" input_shape {{ dim: 1 dim: 3 dim: 4 dim: 4 }}
layer {{ name: "conv" type: "Convolution" bottom: "x" top: "c" {_CONVOLUTION} }}
layer {{ name: "norm" type: "BatchNorm" bottom: "c" top: "c" }}
layer {{ name: "scale" type: "Scale" bottom: "c" top: "c" scale_param {{ bias_term: true }} }}
layer {{ name: "relu" type: "ReLU" bottom: "c" top: "r" }}  # a branch
layer {{ name: "sum" type: "Eltwise" bottom: "c" bottom: "r" top: "s" }}
layer {{ name: "join" type: "Concat" bottom: "s" bottom: "x" top: "j" }}
layer {{ name: "pool" type: "Pooling" bottom: "j" top: "p" pooling_param {{ kernel_size: 2 }} }}
layer {{ name: "prob" type: "Softmax" bottom: "p" top: "prob" }}
"""
V1_NET = f"""input: "x" input_dim: 1 input_dim: 3 input_dim: 4 input_dim: 4
layers {{ name: "conv" type: CONVOLUTION bottom: "x" top: "c" blobs_lr: 1 blobs_lr: 2
  weight_decay: 1 param: "w" {_CONVOLUTION} }}
layers {{ name: "lrn" type: LRN bottom: "c" top: "n" lrn_param {{ local_size: 3 alpha: 1e-4 }} }}
"""
V0_NET = """input: "x" input_dim: [1, 3, 4, 4]
layers { layer { name: "pad" type: "padding" pad: 1 } bottom: "x" top: "p" }
layers { layer { name: "conv" type: "conv" num_output: 4 kernelsize: 3 } bottom: "p" top: "c" }
layers { layer { name: "pool" type: "pool" pool: AVE kernelsize: 2 } bottom: "c" top: "y" }
"""
WHOLE_NETS = [TRAIN_NET, DEPLOY_NET, V1_NET, V0_NET]
SOLVER = """net: "train.prototxt" type: "Adam" base_lr: 0.01 momentum: 0.9 weight_decay: 5e-4
lr_policy: "multistep" stepvalue: 1 gamma: 0.5 power: 1 stepsize: 2 max_iter: 2 display: 1
test_iter: 1 test_interval: 2 random_seed: 1 solver_mode: CPU snapshot_after_train: false
"""

_PIXELS = np.arange(3 * 5 * 6, dtype=np.uint8).reshape(3, 5, 6)


def _image(format: str) -> bytes:
    file = io.BytesIO()
    Image.fromarray(_PIXELS.transpose(1, 2, 0)).save(file, format)
    return file.getvalue()


DATUMS = [
    array_record(_PIXELS, 1),
    array_record(_PIXELS / 2, 2),
    image_record(_image("PNG"), 0),
    image_record(_image("JPEG"), 1),
]


def write_database(name: str, records: list[bytes]) -> None:
    with create_database(Path(name)) as database:
        for index, record in enumerate(records):
            database.put(b"%08d" % index, record)


def write_files() -> None:
    """Write all that the samples name, and a snapshot in each format, in the working folder."""
    write_database("db", DATUMS[:1] * 3)
    Path("mean").write_bytes(blob_to_proto(StoredBlob(_PIXELS, legacy=True)).SerializeToString())
    Path("image.png").write_bytes(_image("PNG"))
    Path("images.txt").write_text("image.png 1\nimage.png 0\n")
    Image.new("L", (6, 5), 1).save("labels.png")
    Path("pairs.txt").write_text("image.png labels.png\n")
    for frame in ("000001.jpg", "000002.jpg"):
        Path(frame).write_bytes(_image("JPEG"))
    Path("clips.txt").write_text(". 1 0\n")
    box = {"bbox": {"xmin": 0.1, "ymin": 0.2, "xmax": 0.8, "ymax": 0.9}}
    groups = [{"group_label": 1, "annotation": [box]}]
    record = pb.AnnotatedDatum(
        datum=pb.Datum.FromString(DATUMS[0]), annotation_group=groups, type=0
    )
    write_database("boxes", [record.SerializeToString()])
    Path("gains").write_bytes(blob_to_proto(StoredBlob(np.eye(4)[None, None])).SerializeToString())
    Path("windows.txt").write_text("# 0\nimage.png\n3\n5\n6\n2\n1 0.9 0 0 3 3\n0 0.1 1 1 4 4\n")
    with h5py.File("rows.h5", "w") as file:
        file["y0"], file["y1"] = _PIXELS.astype(np.float32), np.ones(3, np.float32)
    Path("hdf5.txt").write_text("rows.h5\n")
    Path("train.prototxt").write_text(TRAIN_NET)
    for format in ("HDF5", "BINARYPROTO"):
        Path("solver.prototxt").write_text(f"{SOLVER} snapshot_format: {format}")
        solver = caffe.get_solver("solver.prototxt")
        solver.step(1)
        solver.snapshot()

    # The same weights as a file of 2014, and as one of NVIDIA's fork.
    net = pb.NetParameter.FromString(Path("solver_iter_1.caffemodel").read_bytes())
    old = pb.NetParameter()
    for layer in net.layer:
        old_layer = old.layers.add(name=layer.name, type="CONVOLUTION")
        for blob in layer.blobs:
            data = np.array(blob.data, np.float32).reshape(blob.shape.dim)
            old_layer.blobs.append(blob_to_proto(StoredBlob(data, legacy=True)))
            blob.MergeFrom(pb.BlobProto(raw_data=data.astype("<f2").tobytes(), raw_data_type=2))
            blob.ClearField("data")
    Path("old.caffemodel").write_bytes(old.SerializeToString())
    Path("half.caffemodel").write_bytes(net.SerializeToString())
