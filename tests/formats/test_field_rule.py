"""No layer ignores a field that could change its result.

Each type's sample net runs with every access to the schema recorded. A field that the layer did not
look at is then given a value, and must be looked at, refused or warned of, or change a blob. A
field is excused if its comment starts with "Accepted and ignored", or if it is listed here.
"""

import re
import warnings

import pytest
from google.protobuf import text_format
from support.fuzzing import samples
from support.peers import ROOT

import caffe
from recaffe.backends import get_backend
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.schema_descriptor import COMMENTS
from recaffe.layer import registry
from recaffe.net import Network

LAYER = pb.LayerParameter.DESCRIPTOR
_GIOU = "iou_loss: GIOU"
_RESIZED = "img_rand_resize_lower: 5 img_rand_resize_upper: 5"
#: Fields that count only beside another, with settings under which they do.
COMPANIONS = {
    "batch_norm_param.bias_term": "use_weight_bias: true",
    "denseblock_param.dropout_amount": "use_dropout: true",
    "interp_param.width": "height: 3",
    "loss_param.class_weighting": "weight_by_label_freqs: true",
    "mat_write_param.strip": 'source: "images.txt"',
    "multibox_loss_param.sample_size": "mining_type: HARD_EXAMPLE",
    "multibox_loss_param.use_prior_for_nms": "nms_param { top_k: 2 nms_threshold: 0.5 }",
    "transform_param.allow_upscale": _RESIZED,
    "transform_param.interpolation_algo_down": _RESIZED,
    "transform_param.interpolation_algo_up": _RESIZED,
    "yolov3_param.accumulate": _GIOU,
    "yolov3_param.iou_normalizer": _GIOU,
    "yolov3_param.max_delta": _GIOU,
    "yolov3_param.object_scale": "use_logic_gradient: true",
}
#: Fields of a shared message that a type does not read in Caffe or in its own fork either.
NOT_FOR_THE_TYPE = {
    "ConvolutionDepthwise": "group",
    "Im2col": "bias_filler bias_term group num_output weight_filler",
    # Only encoded records are decoded under these two, and only boxes are emitted.
    "Data": "emit_constraint",
    "DenseImageData": "force_color force_gray",
    "ImageData": "emit_constraint",
    "ImageSegData": "cache force_color force_gray",
    "WindowData": "emit_constraint force_color force_gray",
}
_BOX = [0, 1, 0, 0.1, 0.1, 0.6, 0.6, 0]
#: Contents, repeated to fill each bottom, for types that do nothing with zeros.
BOTTOMS = {
    "MultiBoxLoss": [0.1, 0.2, [0.1, 0.1, 0.5, 0.5, 0.7, 0.7, 0.9, 0.9], _BOX],
    "EvalDetection": [0, _BOX],
}
#: Messages that are moved into another, or warned of, as a whole.
WHOLE = ("convolution3d_param", "pooling3d_param", "quantization_param")


def is_inert(field):
    comment = COMMENTS.get(f"{field.containing_type.name}.{field.name}", "")
    return comment.startswith("Accepted and ignored")


def reachable(message):
    """The fields of a message, and of those in it."""
    for field in message.fields:
        if not is_inert(field) and field.name not in (*WHOLE, "blobs"):
            yield field
            if field.message_type:
                yield from reachable(field.message_type)


def test_the_source_names_every_field_that_a_layer_can_hold():
    """This covers the messages inside a type's own, such as a filler or a sampler."""
    words, package = set(), ROOT / "src" / "recaffe"
    for path in package.rglob("*.py"):
        is_reader = path.relative_to(package).parts[0] not in ("backends", "export", "report")
        if is_reader and path.stem not in ("schema_descriptor", "missing_types"):
            words.update(re.findall(r'(?<=[."])\w+', path.read_text(encoding="utf-8")))
    # Some names are put together from a stem and an axis or a bound.
    affixes = r"^(min|max)_|_(h|w|d|height|width|lower|upper|prob|delta)$"
    names = {field.full_name: field.name for field in reachable(LAYER)}
    assert [
        key for key, name in names.items() if not {name, re.sub(affixes, "", name)} & words
    ] == []


@pytest.fixture
def looked_at(monkeypatch):
    """Receives "Message.field" for each field that is read or tested."""
    seen = set()

    def watch(cls, name):
        plain = cls.__getattribute__

        def get(message, attribute):
            if attribute == "HasField":
                return lambda field: seen.add(f"{name}.{field}") or plain(message, attribute)(field)
            seen.add(f"{name}.{attribute}")
            return plain(message, attribute)

        monkeypatch.setattr(cls, "__getattribute__", get)

    for message in {field.message_type for field in LAYER.fields if field.name.endswith("_param")}:
        watch(getattr(pb, message.name), message.name)
    return seen


def give_value(message, field):
    """Set a field to something other than its default."""
    current = getattr(message, field.name)
    is_list = hasattr(current, "extend")
    if field.message_type:
        current.add() if is_list else current.SetInParent()
        return
    if field.enum_type:
        value = next(each.number for each in field.enum_type.values if each.number != current)
    elif field.type == field.TYPE_BOOL:
        value = is_list or not current
    else:
        value = "other" if field.type == field.TYPE_STRING else 2 if is_list else current + 2
    current.append(value) if is_list else setattr(message, field.name, value)


def outcome(net, phase=caffe.TRAIN):
    """The values of the net's blobs and its warnings, or None if it is refused."""
    caffe.set_random_seed(0)
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        try:
            network = Network(net, phase, backend=get_backend("reference"))
            if net.layer[-1].type == "MemoryData":
                return set()
            for blob, values in zip(
                network.blobs, BOTTOMS.get(net.layer[-1].type, ()), strict=False
            ):
                blob.data.flat = values
            network.forward()
            blobs = {blob.data.tobytes() for blob in network.blobs}
            network.backward()
        except caffe.Error:
            return None
    return blobs | {str(each.message) for each in heard}


def ignored_fields(text, looked_at):
    net = text_format.Parse(text, pb.NetParameter())
    looked_at.clear()
    outcome(net, caffe.TEST)
    usual, read = outcome(net), set(looked_at)
    assert usual is not None, text
    for section in set(registry[net.layer[-1].type].fields).difference(WHOLE):
        for field in LAYER.fields_by_name[section].message_type.fields:
            key = f"{field.containing_type.name}.{field.name}"
            if is_inert(field) or key in read:
                continue
            changed = pb.NetParameter.FromString(net.SerializeToString())
            message = getattr(changed.layer[-1], section)
            companion = COMPANIONS.get(f"{section}.{field.name}", "")
            text_format.Merge(companion, message)
            before = outcome(changed) if companion else usual
            give_value(message, field)
            looked_at.clear()
            if before is not None and outcome(changed) == before and key not in looked_at:
                yield field.name


@pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")
def test_every_type_reads_or_refuses_each_of_its_fields(looked_at, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    samples.write_files()
    ignored = {}
    for (type, *_), text in zip(samples.LAYERS, samples.LAYER_NETS, strict=True):
        if ignored.get(type, True):
            found = set(ignored_fields(text, looked_at))
            ignored[type] = ignored.get(type, found) & found
    ignored = {type: " ".join(sorted(fields)) for type, fields in ignored.items() if fields}
    assert ignored == NOT_FOR_THE_TYPE
