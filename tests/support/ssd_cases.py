"""Small problems for SSD's loss and evaluation, whose answers `tools/record_ssd.py` records."""

import zlib

import numpy as np

from support.layers import Case, layer_case

IMAGES, CLASSES = 4, 4
CENTRED = "code_type: CENTER_SIZE"
PLAIN = "mining_type: NONE"
HARD = "mining_type: HARD_EXAMPLE sample_size: 12"
LOGISTIC = "conf_loss_type: LOGISTIC"
PREDICTED = "use_prior_for_matching: false"
THINNED = "nms_param { nms_threshold: 0.3 top_k: 60 }"

#: The fields of multibox_loss_param, and after a semicolon those of the layer.
LOSSES = [
    "",
    CENTRED,
    "code_type: CORNER_SIZE loc_loss_type: L2 loc_weight: 0.25",
    "match_type: BIPARTITE neg_pos_ratio: 2.5",
    "overlap_threshold: 0.3 neg_overlap: 0.2 neg_pos_ratio: 0.7",
    "neg_pos_ratio: 1000 do_neg_mining: true",
    "use_difficult_gt: false",
    "background_label_id: 2",
    "ignore_cross_boundary_bbox: true",
    "bp_inside: true",
    LOGISTIC,
    PLAIN,
    HARD,
    THINNED,
    f"{THINNED} use_prior_for_nms: true",
    f"{HARD} {THINNED} {CENTRED}",
    f"{HARD} {LOGISTIC} ignore_cross_boundary_bbox: true loc_weight: 3",
    f"{PREDICTED} {CENTRED} bp_inside: true",
    f"{PREDICTED} code_type: CORNER_SIZE ignore_cross_boundary_bbox: true",
    f"{PLAIN} share_location: false",
    f"{PLAIN} share_location: false {PREDICTED} overlap_threshold: 0.2",
    "; loss_param { normalization: FULL }",
    "; loss_param { normalize: false } loss_weight: 0.3",
    "; loss_param { normalization: NONE }",
    "; propagate_down: [false, true, false, false]",
    "; propagate_down: [true, false, false, false]",
]
_SIZES = 'name_size_file: "sizes.txt"'
EVALUATIONS = [
    "",
    "evaluate_difficult_gt: false",
    "overlap_threshold: 0.7 background_label_id: 2",
    _SIZES,
    f"{_SIZES} resize_param {{ resize_mode: FIT_LARGE_SIZE_AND_PAD height: 30 width: 32 }}",
]
SIZES = "a 20 24\nb 26 22\nc 31 33\nd 40 36\n"
PRIOR_BOX = layer_case(
    "PriorBox",
    "prior_box_param { min_size: 60 max_size: 111 aspect_ratio: [2, 3] }",
    [(1, 1, 7, 19), (1, 1, 110, 300)],
    forced=False,
)


def stream(key: str) -> np.random.RandomState:
    return np.random.RandomState(zlib.crc32(key.encode()))


def priors() -> np.ndarray:
    """Three for each of 6 by 5 cells. Many overlap a box equally, and some leave the image."""
    x, y = np.meshgrid((np.arange(5) + 0.5) / 5, (np.arange(6) + 0.5) / 6)
    centres = np.stack([x, y, x, y], axis=-1).reshape(-1, 1, 4)
    halves = np.array([(0.14, 0.14), (0.24, 0.12), (0.12, 0.24)])
    boxes = (centres + np.hstack([-halves, halves])).reshape(-1, 4)
    variances = np.broadcast_to([0.1, 0.15, 0.2, 0.25], boxes.shape)
    return np.stack([boxes, variances]).reshape(1, 2, -1).astype(np.float32)


def truth(rng: np.random.RandomState, background: int = 0) -> np.ndarray:
    """Image 1 has no box, and image 2 has some that want the same prior."""
    images = np.repeat([0, 2, 3], [3, 7, 1])
    corners = rng.uniform(0.1, 0.6, (len(images), 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.08, 0.39, corners.shape)])
    boxes[4], boxes[5] = boxes[3], boxes[3] + rng.uniform(-0.01, 0.01, 4)
    classes = rng.choice([each for each in range(CLASSES) if each != background], len(images))
    rows = np.column_stack([images, classes, 0 * images, boxes, rng.rand(len(images)) < 0.3])
    return rows.reshape(1, 1, -1, 8).astype(np.float32)


def loss_case(fields: str, seed: int = 0, classes: int = CLASSES) -> Case:
    """The offsets and scores are parameters: the fork cannot force a backward pass."""
    own, _, outer = fields.partition(";")
    rng, count = stream(f"{fields} {seed}"), priors().shape[2] // 4
    width = 4 * count * (classes if "share_location: false" in own else 1)
    values = {
        "offsets/0": rng.standard_normal((IMAGES, width)).astype(np.float32) * 0.4,
        "scores/0": rng.standard_normal((IMAGES, count * classes)).astype(np.float32) * 2,
    }
    layers = [
        f'layer {{ name: "{key[:-2]}" type: "Parameter" top: "{key[:-2]}" '
        f"parameter_param {{ shape {{ dim: {list(array.shape)} }} }} }}"
        for key, array in values.items()
    ]
    layers.append(
        'layer { name: "loss" type: "MultiBoxLoss" top: "loss" '
        'bottom: ["offsets", "scores", "priors", "labels"] '
        f"multibox_loss_param {{ num_classes: {classes} {own} }} {outer} }}"
    )
    inputs = {"priors": priors(), "labels": truth(rng, _background(own))}
    return Case("\n".join(layers), inputs, parameters=values, forced=False)


def evaluation_case(fields: str, seed: int = 0) -> Case:
    """Detections near each box and elsewhere, some of the wrong class, in no order."""
    rng, background = stream(f"{fields} {seed}"), _background(fields)
    labels = truth(rng, background)
    near = np.concatenate([labels[0, 0]] * 4 + [truth(rng, background)[0, 0]])
    near[-3:, 0] = 1
    boxes = near[:, 3:7] + rng.normal(0, 0.025, (len(near), 4))
    rows = rng.permutation(np.column_stack([near[:, :2], rng.rand(len(near)), boxes]))
    bottoms = [rows.reshape(1, 1, -1, 7).astype(np.float32), labels]
    fields = f"detection_evaluate_param {{ num_classes: {CLASSES} {fields} }}"
    return layer_case("DetectionEvaluate", fields, bottoms, forced=False)


def _background(fields: str) -> int:
    return 2 if "background_label_id: 2" in fields else 0
