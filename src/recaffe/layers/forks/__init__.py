"""Layers that never reached BVLC's Caffe, but that published models need."""

#: The types that each module under `layers` registers. It is imported when a net names one.
MODULES = {
    # Data
    "data_annotated": "AnnotatedData",
    # SSD
    "forks.ssd": "PriorBox DetectionOutput",
    "forks.multibox": "MultiBoxLoss",
    "forks.detection_evaluate": "DetectionEvaluate",
    # R-CNN and YOLO
    "forks.rcnn": "Proposal SmoothL1Loss",
    "forks.regions": "ROIPooling PSROIPooling",
    "forks.ohem": "BoxAnnotatorOHEM SoftmaxWithLossOHEM SmoothL1LossOHEM",
    "forks.yolo_losses": "Yolov3 RegionLoss",
    "forks.yolo_evaluate": "EvalDetection",
    "forks.yolo_detection": "Yolov3DetectionOutput YoloDetectionOutput",
    # Segmentation, and moving values about
    "forks.segmentation": "DenseImageData ImageSegData SegAccuracy",
    "forks.mat_write": "MatWrite",
    "forks.resize": "Interp Upsample",
    "forks.rearrange": "Permute ShuffleChannel Reorg CropCenter",
    # Channels
    "forks.channels": "Normalize NormalizeBBox BN Axpy",
    "layer_norm": "LayerNorm GroupNorm",
    # Text, faces, video and optical flow
    "forks.axes": "Transpose Reverse Flip Padding AutoCrop",
    "forks.sequences": "Lstm ContinuationIndicator",
    "forks.dense_block": "DenseBlock",
    "forks.ctc": "WarpCTCLoss CtcLoss CTCGreedyDecoder LabelsequenceAccuracy",
    "forks.faces": "LargeMarginInnerProduct MarginInnerProduct CenterLoss",
    "forks.video": "VideoData Convolution3D Deconvolution3D Pooling3D NdConvolution NdPooling",
    "forks.flow": "Resample FlowWarp ChannelNorm",
    "forks.correlation": "Correlation",
}
