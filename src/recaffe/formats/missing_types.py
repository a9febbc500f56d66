"""What to say about a layer type or a field that does not exist here."""

import functools
from collections.abc import Iterable

from recaffe.errors import did_you_mean

#: What each fork has and we lack: types, fields of a layer, and fields of other messages, as
#: `Message: field field ...;` with the message's name cut short before "Parameter".
MISSING = {
    "NVIDIA's fork": """DetectNetTransformation TRT detectnet_augmentation_param
        detectnet_groundtruth_param trt_param; Dropout: random_seed;
        ELU: lambda; MultiBoxLoss: ignore_difficult_gt; Pooling: torch_pooling""",
    "Intel's fork": """MKLBatchNorm MnActivation SpatialDropout mn_activation_param
        mn_grad_compress_param multinode spatial_dropout_param; Net: compile_net_state multinode;
        Filler: scale; Transformation: bgr2rgb flow pad; ImageData: min_height min_width;
        Convolution: coeff fusion_type negative_slope relu; InnerProduct: negative_slope relu;
        Pooling: avg_include_pad axis kernel_size_3d pad_3d stride_3d; ReLU: fuse;
        Reshape: pixelshuffler; ROIPooling: pooled_size""",
    "RefineDet": "; DetectionOutput: objectness_score; MultiBoxLoss: objectness_score",
    "MobileNet-YOLO": """AssistedExcitation GaussianYolov3 LaneData SegmentationEvaluate YoloSeg
        segmentation_evaluate_param yolo_seg_param; Transformation: apply_probability
        contrast_brightness_adjustment debug_params enable_classf_aug max_brightness_shift
        max_color_shift max_contrast max_rotation_angle max_scaling_factor max_smooth min_contrast
        min_scaling_factor min_side min_side_max min_side_min smooth_filtering""",
    "caffe-yolo": """BoxData DetectionLoss detection_loss_param; EvalDetection: constriant sqrt;
        Data: side; DetectionOutput: biases coords label_map_file num_box side""",
    "Ristretto": """ConvolutionRistretto DeconvolutionRistretto FcRistretto LRNRistretto;
        Quantization: exp_bits exp_max exp_min mant_bits""",
    "Cascade R-CNN": """BboxAccuracy BoxGroupOutput DecodeBBox DetectionData DetectionGroupAccuracy
        DetectionGroupLoss EvalData FrcnnOutput HardMining ProposalTarget ROIAlign ScaleRoute
        bbox_reg_param box_group_output_param decode_bbox_param detection_data_param
        detection_group_accuracy_param detection_group_loss_param eval_data_param frcnn_output_param
        hard_mining_param proposal_target_param scale_route_param; ROIPooling: pad_ratio""",
    "caffe-fpn": "Conadd DeformableConvolution conadd_param deformable_convolution_param",
    "py-RFCN-priv": "SeLu SeLuDropout selu_dropout_param",
    "DeepLab": """AdaptiveBiasChannel BiasChannel CensorLabel ChannelAggregator DenseCRF
        DomainTransform DomainTransformForwardOnly DominantChannel GainChannel Histogram
        IgnoreOverlay MatRead Onehot RelativeError SpatialProduct UniqueLabel
        adaptive_bias_channel_param bias_channel_param dense_crf_param domain_transform_param
        mat_read_param unique_label_param; BatchNorm: update_global_stats; ImageData: max_labels;
        SoftmaxLoss: weight_source; Solver: stepearly""",
    "DeconvNet": """BinAccuracy DropoutChannel EltwiseAccuracy RedAccuracy RedSoftmaxLoss
        SelectSegBinary WindowClsData WindowInstSegData WindowSegBinary WindowSegData
        eltwise_accuracy_param window_cls_data_param; ImageData: other_object_label;
        Unpooling: engine kernel_h kernel_w pad pad_h pad_w stride_h stride_w""",
    "CRF-RNN": "MultiStageMeanfield multi_stage_meanfield_param",
    "HED": "ImageLabelmapData",
    "OpenPose's training fork": "CPMData cpm_transform_param",
    "CTPN": "ctc_param; BN: axis decay moving_average var_eps",
    "caffe_ocr": """ReverseTime SoftmaxWithLossMultiLabel reverse_time_param;
        DenseBlock: conv_horizentalStride conv_verticalStride filter_H filter_W pad_h pad_w;
        Transformation: add_noise noise_ratio; Data: task_class_num;
        ImageData: regression task_class_num; MemoryData: label_size; CTCLoss: ctc_merge_repeated
        loss_calculation_t output_delay preprocess_collapse_repeated""",
    "caffe-windows, the fork of NormFace and AM-Softmax": """Arccos BatchContrastiveLoss
        ChannelScale Cosine FocalLoss GeneralContrastiveLoss GeneralTripletLoss GlobalLSEMargin
        InnerDistance Insanity LabelSpecificAdd Local MultiLabelImageData NCALoss Noise Pairwise
        Resize SubRegion Transformer TripletLoss channel_scale_param focal_loss_param
        inner_distance_param insanity_param label_specific_add_param local_param
        triplet_loss_param; InnerProduct: normalize; Accuracy: min_is_better; Filler: alpha;
        BatchNorm: disable_mean disable_variance; FeatureNormalize: bp_norm fix_gradient;
        Scale: max_value min_value; Softmax: hard_ratio label_smooth_factor normalize_type;
        Solver: clamp_weights_lower clamp_weights_upper clip_weights""",
    "arcface-caffe": """AdaCosAddmScale CombinedMargin CosinAddm NormL2 WingLoss
        adacos_add_m_scale_param cosin_add_m_param""",
    "C3D": """BlackHole L2Normalize VideoSegmentationData VideoWithVoxelTruthData VoxelCustomLoss
        VoxelSoftmax VoxelSoftmaxLoss; Data: show_data; ImageData: clip_max clip_min is_flow
        num_truth_channels truth_scale use_byte_input use_label; VideoData: max_sampling_rate
        num_of_labels use_multiple_label use_sampling_rate_jitter""",
    "SSD's reader of cameras": "; VideoData: device_id skip_frames video_file video_type",
    "the fork of Temporal Segment Networks": """BatchReduction Gather Scatter SegData SyncBN
        batch_reduction_param seg_data_param; Solver: group_id; Reduction: k;
        Convolution: dilation_h dilation_w; Transformation: fix_crop is_flow max_distort
        more_fix_crop multi_scale original_image scale_ratios stride upper_height upper_size
        upper_width; VideoData: encoded grayscale modality name_pattern num_segments""",
    "FlowNet": """Accum BlackAugmentation Correlation1D CustomData DataAugmentation DisparityData
        Downsample FLOWriter FloatReader FloatWriter FlowAugmentation GenerateAugmentationParameters
        ImgReader ImgWriter L1Loss LpqLoss Mean NegReLU PFMWriter accum_param augmentation_param
        coeff_schedule_param downsample_param l1_loss_param lpq_loss_param mean_param reader_param
        writer_param; Filler: diag_val; Correlation: single_direction; Data: encoding
        preselection_file preselection_label rand_permute rand_permute_seed slice_point verbose""",
    "LiteFlowNet": "ExpMax Grid NegSquare Warp expmax_param negsquare_param",
}


@functools.cache
def forks_by_name() -> dict[tuple[str, str], str]:
    """`MISSING` by message and field. Types count among the fields of LayerParameter."""
    forks: dict[tuple[str, str], str] = {}
    for fork, listed in MISSING.items():
        for part in listed.split(";"):
            message, _, names = part.strip().rpartition(":")
            forks |= {(f"{message or 'Layer'}Parameter", name): fork for name in names.split()}
    return forks


def type_hint(name: str, known: Iterable[str]) -> str:
    """Sentences to follow "unknown layer type": whose it is, or the nearest spelling."""
    if name[:1].isupper() and (fork := forks_by_name().get(("LayerParameter", name))):
        return f"{_belongs_to(fork)} caffe.register_layer can add your own, in Python."
    return did_you_mean(name[:60], known)


def old_type_hint(name: str) -> str:
    """The same for a type in the capitals of the old syntax, or nothing if no fork has it."""
    for (_, known), fork in forks_by_name().items():
        if known[0].isupper() and known.upper() == name.replace("_", ""):
            return _belongs_to(fork)
    return ""


def field_hint(message: str, name: str) -> str:
    """A sentence to follow "has no field", or nothing if no fork has it."""
    fork = forks_by_name().get((message.removeprefix("V1"), name)) if name[:1].islower() else None
    return _belongs_to(fork) if fork else ""


def _belongs_to(fork: str) -> str:
    return f" It belongs to {fork}, and is not supported."
