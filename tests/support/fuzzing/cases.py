"""The kinds of case. Each mutates a sample, notes what it made, and uses it as a user would."""

import functools
import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.definitions import load_net, load_solver
from recaffe.layer import registry
from recaffe.net import Network
from recaffe.report.drawing import Style, draw_definition, draw_net
from recaffe.solvers.snapshots import ResumeState
from support.fuzzing import samples
from support.fuzzing.annotations import annotated_data, annotation_file
from support.fuzzing.mutations import (
    FLOATS,
    mutate_bytes,
    mutate_json,
    mutate_message,
    mutate_text,
    number,
)
from support.fuzzing.onnx_files import onnx_file

Note = Callable[[object], None]
Source = str | pb.NetParameter

# Sound requests for much work are not faults, and would take all the time.
_MOST_VALUES = 2**19
_MOST_MULTIPLY_ADDS = 10**7
_MOST_PASSES = 8
#: Enough for a pass to reuse what earlier ones have left.
_PASSES = 4


class TooMuchWork(Exception):
    """The case was accepted and set up, and is not run."""


def layer_parameters(rng: Random, note: Note) -> None:
    """One layer, with odd settings, odd bottoms, or another number of blobs."""
    net = _parsed(rng.choice(samples.LAYER_NETS))
    *inputs, layer = net.layer
    sections = registry[layer.type].fields
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
        mutate_message(rng, layer, sections)
    if inputs and rng.random() < 0.35:
        axis, size, change = rng.randrange(4), number(rng), rng.randrange(5)
        for each in inputs if rng.random() < 0.6 else [rng.choice(inputs)]:
            dims = each.input_param.shape[0].dim
            axis = min(axis, len(dims) - 1)
            if change == 0:
                del dims[axis:]
            elif change == 1:
                dims.append(size)
            else:
                dims[axis] = size
    if layer.bottom and layer.top and rng.random() < 0.1:
        layer.top[0] = layer.bottom[0]
    if layer.hdf5_output_param.file_name:  # It must not replace a file that later cases read.
        layer.hdf5_output_param.file_name += ".out"
    if layer.type == "MatWrite":  # Its prefix and the names in its source say where it writes.
        layer.mat_write_param.prefix = "out_"
        layer.mat_write_param.ClearField("source")
    note(net)
    _use_net(rng, note, net)


def net_fields(rng: Random, note: Note) -> None:
    """A net of several layers, in any syntax, with some fields changed or layers moved."""
    net = _parsed(rng.choice(samples.WHOLE_NETS))
    layers = net.layer or net.layers
    if rng.random() < 0.3:
        layers.insert(rng.randrange(len(layers)), rng.choice(layers))
    for _ in range(rng.choice([1, 1, 2, 3])):
        mutate_message(rng, net)
    note(net)
    _use_net(rng, note, net)


def net_text(rng: Random, note: Note) -> None:
    texts = without_writers(rng.choice([samples.WHOLE_NETS, samples.LAYER_NETS]))
    _use_net(rng, note, _written(note, mutate_text(rng, rng.choice(texts))))


def without_writers(texts: list[str]) -> list[str]:
    """The nets that name no file to write. Mutated bytes could make such a path lead anywhere."""
    return [text for text in texts if not re.search("HDF5Output|MatWrite|save_output_param", text)]


def solver(rng: Random, note: Note) -> None:
    if rng.random() < 0.4:
        param = load_solver(_written(note, mutate_text(rng, samples.SOLVER))).param
    else:
        param = text_format.Parse(samples.SOLVER, pb.SolverParameter())
        for _ in range(rng.choice([1, 2, 4])):
            mutate_message(rng, param)
    param.snapshot_prefix = "mutant"
    note(param)
    made = caffe.get_solver(param)
    if max([param.iter_size, param.max_iter, *param.test_iter]) > _MOST_PASSES:
        raise TooMuchWork
    made.solve()


def caffemodel(rng: Random, note: Note) -> None:
    name = rng.choice(["solver_iter_1.caffemodel", "old.caffemodel", "half.caffemodel"])
    net = _loaded_net()
    net.copy_from(_written(note, _mutated_message(rng, pb.NetParameter, Path(name).read_bytes())))
    net.forward()


def solverstate(rng: Random, note: Note) -> None:
    content = Path("solver_iter_1.solverstate").read_bytes()
    if rng.random() < 0.4:
        state = pb.SolverState.FromString(content)
        extra = ResumeState.decode(state.resume_state)  # Past its checksum.
        streams = mutate_json(rng, extra.train_nets)
        state.resume_state = replace(extra, train_nets=streams).encode()
        content = state.SerializeToString()
    else:
        content = _mutated_message(rng, pb.SolverState, content)
    made = caffe.get_solver("solver.prototxt")
    made.restore(_written(note, content))
    made.step(2)


def hdf5_snapshot(rng: Random, note: Note) -> None:
    if rng.random() < 0.5:
        content = mutate_bytes(rng, Path("solver_iter_1.caffemodel.h5").read_bytes())
        _loaded_net().copy_from(_written(note, content))
    else:
        content = mutate_bytes(rng, Path("solver_iter_1.solverstate.h5").read_bytes())
        caffe.get_solver("solver.prototxt").restore(_written(note, content))


def datum(rng: Random, note: Note) -> None:
    """A database in which the first record, or a later one, is mutated."""
    good = rng.choice(samples.DATUMS)
    records = [good, good]
    records[rng.randrange(2)] = _mutated_message(rng, pb.Datum, good)
    note(records)
    shutil.rmtree("mutant_db", ignore_errors=True)
    samples.write_database("mutant_db", records)
    layer = pb.LayerParameter(type="Data", top=["x", "label"])
    layer.data_param.MergeFrom(pb.DataParameter(source="mutant_db", batch_size=rng.choice([1, 2])))
    layer.transform_param.crop_size = rng.choice([0, 3])
    net = caffe.Net(pb.NetParameter(layer=[layer]), caffe.TRAIN)
    net.forward()
    net.forward()


def data_file(rng: Random, note: Note) -> None:
    """The other files that data layers read: a database's pages, a mean, lists and HDF5 rows."""
    name = rng.choice(["db", "mean", "images.txt", "windows.txt", "hdf5.txt"])
    text = rng.choice([text for text in samples.LAYER_NETS if f'"{name}"' in text])
    original = {"db": "db/data.mdb", "hdf5.txt": "rows.h5"}.get(name, name)
    mutant = _written(note, mutate_bytes(rng, Path(original).read_bytes()))
    if name == "hdf5.txt":
        Path("mutant.txt").write_text(mutant)
        mutant = "mutant.txt"
    net = caffe.Net(_parsed(text.replace(f'"{name}"', f'"{mutant}"')), caffe.TRAIN)
    net.forward()
    net.forward()


#: Case n is of kind n modulo the length of this list.
KINDS = [
    *[layer_parameters] * 9,
    *[net_text, caffemodel] * 2,
    *[net_fields, solverstate] * 2,
    *[solver, hdf5_snapshot, datum, data_file],
    *[annotation_file, annotated_data],
    onnx_file,
]


def _use_net(rng: Random, note: Note, source: Source) -> None:
    phase = rng.choice([caffe.TRAIN, caffe.TEST])
    use = rng.choice([_train_or_test] * 14 + [_dnn, _dnn, _explain, _explain, _draw, _export])
    note(f"{use.__name__.lstrip('_')} in phase {phase}")
    use(rng, note, source, phase)


def _explain(rng: Random, note: Note, source: Source, phase: int) -> None:
    explanation = caffe.explain(source, phase)
    explanation.to_text(splits=True)
    explanation.to_json()
    explanation.to_prototxt()


def _draw(rng: Random, note: Note, source: Source, phase: int) -> None:
    draw_definition(source, Style()).render("dot")
    draw_net(source, Style(splits=True), phase).render("dot")


def _dnn(rng: Random, note: Note, source: Source, phase: int) -> None:
    definition = load_net(source)
    outline = Network(definition, caffe.TEST, initialize=False)
    _check_work(outline)
    caffe.Net(definition, caffe.TEST).save("random.caffemodel")
    text = text_format.MessageToString(definition.param).encode()
    net = caffe.dnn.readNetFromCaffe(text, Path("random.caffemodel").read_bytes())
    for _ in range(_PASSES):
        for blob in outline.inputs:
            net.setInput(np.ones(outline.blobs[blob].dims, np.float32), outline.blob_names[blob])
        net.forward()


def _export(rng: Random, note: Note, source: Source, phase: int) -> None:
    definition = load_net(source)
    _check_work(Network(definition, caffe.TEST, initialize=False))
    caffe.export_onnx(caffe.Net(definition, caffe.TEST), None, "mutant.onnx")


def _train_or_test(rng: Random, note: Note, source: Source, phase: int) -> None:
    lean = rng.random() < 0.3
    note(f"{lean=}")
    definition = load_net(source)
    _check_work(Network(definition, phase, initialize=False))
    net = caffe.Net(definition, phase, lean=lean)
    _run_net(rng, note, net)
    if net.inputs and rng.random() < 0.2:
        name = rng.choice(net.inputs)
        shape = [size if rng.random() < 0.6 else rng.randrange(8) for size in net.blobs[name].shape]
        note(f"then {name} is reshaped to {shape}")
        net.blobs[name].reshape(*shape)
        net.reshape()
        _check_work(net._network)
        _run_net(rng, note, net)


def _check_work(network: Network) -> None:
    blobs = [*network.blobs, *(parameter.blob for parameter in network.parameters)]
    values = sum(blob.count for blob in blobs)
    adds = sum(node.layer.multiply_adds(node.bottoms, node.tops) for node in network.nodes)
    beyond_the_cap = values > 2**30  # It must be refused, and quickly.
    if not beyond_the_cap and (values > _MOST_VALUES or adds > _MOST_MULTIPLY_ADDS):
        raise TooMuchWork


def _run_net(rng: Random, note: Note, net: caffe.Net) -> None:
    """Inputs of zeros and ones suit every role. Some get one value that suits none."""
    values = np.random.default_rng(rng.getrandbits(32))
    for name in net.inputs:
        data = net.blobs[name].data
        data[...] = values.integers(2, size=data.shape)
        if data.size and rng.random() < 0.2:
            position, value = rng.randrange(data.size), rng.choice(FLOATS)
            note(f"{name}.flat[{position}] = {value}")
            data.flat[position] = value
    for _ in range(rng.choice([1, _PASSES])):
        outputs = net.forward()
    for name in outputs:
        net.blobs[name].diff[...] = 1
    net.backward()


def _parsed(text: str) -> pb.NetParameter:
    return pb.NetParameter.FromString(_serialized(text))


@functools.cache
def _serialized(text: str) -> bytes:
    return text_format.Parse(text, pb.NetParameter()).SerializeToString()


@functools.cache
def _loaded_net() -> caffe.Net:
    return caffe.Net("train.prototxt", caffe.TEST)


def _mutated_message(rng: Random, message_class: type, content: bytes) -> bytes:
    if rng.random() < 0.5:
        return mutate_bytes(rng, content)
    message = message_class.FromString(content)
    for _ in range(rng.choice([1, 2, 3])):
        mutate_message(rng, message)
    return message.SerializePartialToString()


def _written(note: Note, content: bytes) -> str:
    note(content)
    Path("mutant").unlink(missing_ok=True)  # An earlier case's reader may still have it open.
    Path("mutant").write_bytes(content)
    return "mutant"
