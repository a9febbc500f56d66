"""Small ONNX models, and running them and their imports."""

import re
from pathlib import Path
from random import Random

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser

import caffe
from support import peers


def model(inputs: str, body: str, outputs: str = "y", opset: int = 18) -> onnx.ModelProto:
    """Nodes in ONNX's syntax, with `;` between them, and constants written where they are used.

    `w(2,3)` is seeded weights of that shape, and `p(2,3)` positive ones. `i(2,3)` and `f(2,3)` are
    lists of integers and of floats, and `n(2)` is one float.
    """
    rng, constants = np.random.default_rng(0), []

    def constant(match: re.Match) -> str:
        numbers = np.array([float(each) for each in match[2].split(",") if each])
        if match[1] in "wp":
            values = rng.standard_normal(numbers.astype(int))
            array = (values if match[1] == "w" else abs(values) + 0.5).astype("f")
        else:
            array = numbers.astype(np.int64 if match[1] == "i" else "f")
        array = array.reshape(()) if match[1] == "n" else array
        constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(constants)}"))
        return constants[-1].name

    nodes = re.sub(r"\b([wpifn])\(([^()]*)\)", constant, body).replace(";", "\n")
    declared = re.sub(r"(\w+)(\[[^]]*\])", r"float\2 \1", inputs)
    results = ", ".join(f"float[] {name}" for name in outputs.split())
    graph = parser.parse_graph(f"g ({declared}) => ({results}) {{ {nodes} }}")
    graph.initializer.extend(constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def imported(made: onnx.ModelProto, folder: Path, name: str = "net", **options):
    onnx.save(made, folder / f"{name}.onnx")
    paths = [folder / f"{name}.{suffix}" for suffix in ("onnx", "prototxt", "caffemodel")]
    return caffe.import_onnx(*paths, **options)


def opened(report, phase: int = caffe.TEST) -> caffe.Net:
    return caffe.Net(report.prototxt_path, phase, weights=report.caffemodel_path)


def types_in(report) -> list[str]:
    return re.findall(r'type: "(\w+)"', Path(report.prototxt_path).read_text())[
        len(report.inputs) :
    ]


def expected_of(path: Path, shapes: dict, scale: float = 3) -> tuple[dict, dict]:
    """Inputs other than those of the importer's own check, and ONNX Runtime's results."""
    rng = np.random.default_rng(7)
    inputs = {name: np.asarray(rng.standard_normal(s) * scale, "f") for name, s in shapes.items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    return inputs, dict(zip(names, session.run(None, inputs), strict=True))


def assert_same(ours: dict, theirs: dict, tolerance: float = 2e-5, what: str = "") -> None:
    assert sorted(ours) == sorted(theirs), what
    for name, values in theirs.items():
        assert ours[name].shape == values.shape, f"{what} {name}"
        assert abs(ours[name] - values).max() <= tolerance * abs(values).max(), f"{what} {name}"


def forward(net: caffe.Net, inputs: dict) -> dict:
    for name, values in inputs.items():
        net.blobs[name].data[...] = values
    return net.forward()


def in_caffe_1_0(folder: Path, inputs: dict[str, dict]) -> dict[str, dict]:
    """The outputs of each of a folder's nets, by its name."""
    for name, arrays in inputs.items():
        np.savez(folder / f"{name}.in.npz", **arrays)
    script = """
        import sys, caffe, numpy as np
        for name in sys.argv[1:]:
            sys.stderr.write(name + "\\n")
            net = caffe.Net(name + ".prototxt", name + ".caffemodel", caffe.TEST)
            for blob, values in np.load(name + ".in.npz").items():
                net.blobs[blob].data[...] = values
            np.savez(name + ".out.npz", **net.forward())
        """
    peers.run_caffe_python(script, *inputs, cwd=folder)
    return {name: dict(np.load(folder / f"{name}.out.npz")) for name in inputs}


IMAGE, NHWC = "x[1,4,6,8]", "x[1,6,8,3]"
_TO_NCHW, _TO_NHWC = "Transpose<perm=[0,3,1,2]>", "Transpose<perm=[0,2,3,1]>"
_GELU = "a = Div(x, n(1.4142135)); b = Erf(a); c = Add(b, n(1)); d = Mul(x, c); y = Mul(d, n(0.5))"
_LAYER_NORM = f"""t = {_TO_NHWC}(x); m = ReduceMean<axes=[-1]>(t); d = Sub(t, m); s = Pow(d, n(2));
    v = ReduceMean<axes=[-1]>(s); e = Add(v, n(0.01)); r = Sqrt(e); u = Div(d, r); a = Mul(u, w(4));
    b = Add(a, w(4)); c = MatMul(b, w(4,5)); g = Add(c, w(5)); y = {_TO_NCHW}(g)"""
_SHUFFLE = (
    "a = Reshape(x, i(1,2,3,4,5)); b = Transpose<perm=[0,2,1,3,4]>(a); y = Reshape(b, i(1,6,4,5))"
)

#: The arguments of `model`. Caffe 1.0's layers can stand for all but "gelu".
CASES: dict[str, tuple] = {
    "conv": (IMAGE, "y = Conv<group=2, dilations=[2,1], pads=[2,1,2,1]>(x, w(6,2,3,2), w(6))"),
    "conv_same": (IMAGE, 'y = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, w(5,4,3,3))'),
    "conv_after_pad": (IMAGE, "a = Pad(x, i(0,0,1,1,0,0,1,1)); y = Conv(a, w(5,4,3,3))"),
    "conv_1d": (
        "x[2,3,9]",
        "a = Conv<pads=[2,0]>(x, w(4,3,3), w(4)); y = MaxPool<kernel_shape=[2]>(a)",
    ),
    "conv_3d": (
        "x[1,2,4,5,6]",
        "a = Conv<pads=[1,0,1,1,1,1]>(x, w(3,2,3,2,3));"
        "y = AveragePool<kernel_shape=[3,2,2], strides=[2,2,2], pads=[1,0,0,1,0,0]>(a)",
    ),
    "deconv": (
        IMAGE,
        "y = ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]>(x, w(4,3,3,3))",
    ),
    "classifier": (IMAGE, "a = Flatten(x); b = Gemm<transB=1>(a, w(7,192), w(7)); y = Softmax(b)"),
    "batch_norm": (IMAGE, "a = BatchNormalization(x, w(4), w(4), w(4), p(4)); y = Relu(a)"),
    "instance_norm": (IMAGE, "y = InstanceNormalization<epsilon=0.5>(x, w(4), w(4))"),
    "group_norm": (IMAGE, "y = GroupNormalization<num_groups=2>(x, w(4), w(4))", "y", 21),
    "layer_norm": (IMAGE, _LAYER_NORM, "y", 13),
    "layer_norm_last": (IMAGE, "y = LayerNormalization<axis=-2>(x, w(6,8), w(6,8))"),
    "lrn": (IMAGE, "y = LRN<size=3, alpha=0.1, bias=2.0>(x)"),
    "relu6": (IMAGE, "y = Clip(x, n(0), n(6))"),
    "clip": (IMAGE, "y = Clip<min=-0.3, max=0.7>(x)", "y", 9),
    "hard_swish": (
        IMAGE,
        "a = Add(x, n(3)); b = Clip(a, n(0), n(6)); c = Mul(x, b); y = Div(c, n(6))",
    ),
    "silu": (IMAGE, "a = Sigmoid(x); y = Mul(x, a)"),
    "mish": (IMAGE, "a = Softplus(x); b = Tanh(a); y = Mul(x, b)"),
    "gelu": (IMAGE, _GELU),
    "gelu_tanh": (IMAGE, 'y = Gelu<approximate="tanh">(x)', "y", 20),
    "activations": (
        IMAGE,
        "a = PRelu(x, w(4,1,1)); b = Selu(a); c = LeakyRelu(b); d = Softsign(c);"
        "y = HardSigmoid(d); z = PRelu(x, w(6,8))",
        "y z",
    ),
    "max_pool": (IMAGE, "y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)"),
    "max_pool_uneven": (IMAGE, "y = MaxPool<kernel_shape=[2,2], pads=[0,0,1,1]>(x)"),
    "average_without_padding": (IMAGE, "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)"),
    "squeeze_excite": (
        IMAGE,
        "a = ReduceMean(x, i(2,3)); b = Conv(a, w(4,4,1,1)); c = Sigmoid(b); y = Mul(c, x)",
    ),
    "spatial_attention": (
        IMAGE,
        "a = ReduceMean(x, i(1)); b = ReduceMax(x, i(1)); c = Concat<axis=1>(a, b);"
        "d = Conv<pads=[1,1,1,1]>(c, w(1,2,3,3)); y = Mul(x, d)",
    ),
    "coordinate_attention": (
        IMAGE,
        "a = ReduceMean(x, i(2)); b = ReduceSum(x, i(3)); c = Sub(a, b); y = Max(c, x, w(4,1,8))",
    ),
    "constants": (
        IMAGE,
        "a = Sub(w(4,1,1), x); b = Div(a, p(8)); c = Add(b, w(4,1,8)); y = Mul(c, n(2))",
    ),
    "log_softmax": (IMAGE, "a = Mul(x, n(100)); y = LogSoftmax<axis=1>(a)"),
    "old_softmax": (IMAGE, "y = Softmax<axis=2>(x)", "y", 11),
    "shuffle": ("x[1,6,4,5]", _SHUFFLE),
    "depth_to_space": (
        "x[2,8,3,5]",
        'y = DepthToSpace<blocksize=2, mode="CRD">(x); z = DepthToSpace<blocksize=2>(x)',
        "y z",
    ),
    "space_to_depth": (IMAGE, "y = SpaceToDepth<blocksize=2>(x)"),
    "focus": (
        IMAGE,
        "a = Slice(x, i(0,1), i(99,99), i(2,3), i(2,2));"
        "b = Slice(x, i(1,0), i(99,99), i(2,3), i(2,2)); y = Concat<axis=1>(a, b)",
    ),
    "split": (IMAGE, "a, b, c = Split<axis=1>(x, i(1,2,1)); y = Concat<axis=1>(c, a, w(1,1,6,8))"),
    "gather": (IMAGE, "a = Gather<axis=1>(x, i(2,1,-4)); y = Slice(a, i(-2), i(-99), i(3), i(-1))"),
    "assignment": (
        "x[4,3,2]",
        "t = Transpose<perm=[1,0,2]>(x); a = Slice(t, i(0), i(2)); b = Neg(a);"
        "c = Reshape(i(2,1), i(2,1)); d = ScatterND(t, c, b); y = Transpose<perm=[1,0,2]>(d)",
    ),
    "box_assignment": (
        "x[1,3,2]",
        "a = Slice(x, i(0,1), i(2,2), i(1,2)); b = Neg(a); c = Reshape(i(0,2,0,0,1,0), i(1,2,1,3));"
        "y = ScatterND(x, c, b); d = Reshape(i(1,1,1), i(1,3,1));"
        "z = ScatterElements<axis=2>(x, d, w(1,3,1))",
        "y z",
    ),
    "subscripts": (
        IMAGE,
        "t = Transpose<perm=[2,3,0,1]>(x); g = Reshape(i(1,0,1,-1,4,0,4,-1), i(2,2,2));"
        "a = GatherND(t, g); y = Transpose<perm=[2,3,0,1]>(a);"
        "k = Reshape(i(1,0,2,5,0,3), i(3,2)); b = GatherND(t, k); z = Transpose<perm=[1,2,0]>(b)",
        "y z",
    ),
    "peaks": (
        IMAGE,
        "a = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x); b = Equal(a, x);"
        "g = Greater(x, n(5)); c = Not(g); d = And(b, c); e = Cast<to=1>(d); y = Mul(x, e)",
    ),
    "where": (
        IMAGE,
        "a = Less(x, w(4,1,1)); b = Mul(x, n(0.1)); c = Where(a, b, x); d = Sign(x);"
        "e = Greater(w(6,8), n(0)); g = Where(e, c, n(-2)); y = Add(g, d)",
    ),
    "softplus_with_a_limit": (
        IMAGE,
        "a = Softplus(x); b = Greater(x, n(20)); c = Where(b, x, a); d = Tanh(c); y = Mul(x, d)",
    ),
    "attention": (
        IMAGE,
        "a = Reshape(x, i(0,2,2,48)); b = Transpose<perm=[0,1,3,2]>(a); c = MatMul(b, a);"
        'd = Mul(c, n(0.1)); e = Softmax(d); y = Einsum<equation="bhcj,bhij->bhci">(a, e)',
    ),
    "einsum": (IMAGE, 'y = Einsum<equation="nchw,cd->ndhw">(x, w(4,5))'),
    "dilated_pooling": (
        IMAGE,
        "y = MaxPool<kernel_shape=[3,2], dilations=[2,3], pads=[2,1,1,1], strides=[1,2]>(x);"
        "z = AveragePool<kernel_shape=[3,2], dilations=[2,1], pads=[1,0,1,1]>(x)",
        "y z",
        19,
    ),
    "norms": (
        IMAGE,
        "a = LpNormalization<axis=1>(x); b = LpPool<kernel_shape=[2,2], pads=[0,1,1,0], p=3>(a);"
        "y = ReduceLogSumExp(b, i(2)); z = ReduceProd(x, i(1))",
        "y z",
    ),
    "class_map": (
        IMAGE,
        "a = ArgMax<axis=1, keepdims=0>(x); b = Cast<to=6>(a); c = Unsqueeze(b, i(3));"
        "y = Cast<to=1>(c)",
    ),
    "torch_group_norm": (
        IMAGE,
        "a = Reshape(x, i(0,2,-1)); b = InstanceNormalization(a, w(2), w(2));"
        "c = Reshape(b, i(0,4,6,8)); d = Mul(c, w(4,1,1)); y = Add(d, w(4,1,1))",
    ),
    "classes": (IMAGE, "a = Relu(x); b = ArgMax<axis=1, keepdims=0>(a); y = Cast<to=1>(b)"),
    "sequence": (
        IMAGE,
        "s = SplitToSequence<axis=1, keepdims=0>(x); k = Squeeze(i(-1)); a = SequenceAt(s, k);"
        "t = SplitToSequence<axis=2>(a, i(3,5)); y = SequenceAt(t, k)",
    ),
    "pads": (
        IMAGE,
        'a = Pad<mode="reflect">(x, i(0,0,2,1,0,0,1,3)); y = Pad(a, i(0,1,-1,2,0,2,1,0), n(1.5))',
    ),
    "nearest": (IMAGE, 'y = Upsample<mode="nearest">(x, f(1,1,2,3))', "y", 9),
    "bilinear": (IMAGE, 'y = Resize<mode="linear">(x, , f(1,1,2,2))'),
    "corners": (
        IMAGE,
        'y = Resize<mode="linear", coordinate_transformation_mode="align_corners">'
        "(x, , , i(1,4,9,5))",
    ),
    "detection_head": (
        IMAGE,
        f"a = Conv(x, w(6,4,1,1)); b = {_TO_NHWC}(a); y = Reshape(b, i(0,-1,3));"
        "c = Reshape(a, i(0,2,3,6,8)); z = Transpose<perm=[0,1,3,4,2]>(c)",
        "y z",
    ),
    "shape_arithmetic": (
        "x[N,4,6,8]",
        "s = Shape(x); b = Slice(s, i(0), i(1)); t = Concat<axis=0>(b, i(-1)); y = Reshape(x, t)",
    ),
    "nhwc": (
        NHWC,
        f"""a = Sub(x, w(3)); b = {_TO_NCHW}(a); c = Conv(b, w(4,3,1,1)); d = {_TO_NHWC}(c);
        e = Mul(d, w(4)); g = Pad(e, i(0,0,0,0,0,1,1,0)); h = {_TO_NCHW}(g);
        k = Conv<strides=[2,2]>(h, w(5,4,3,3)); m = {_TO_NHWC}(k); o = Concat<axis=3>(m, m);
        q = Reshape(o, i(0,-1)); y = MatMul(q, w(120,6))""",
    ),
    "outputs_that_are_read": (
        IMAGE,
        "y = Relu(x); z = Neg(y); u = Identity(z); v = Identity(x)",
        "y z u v",
    ),
}


def random_window(rng: Random) -> onnx.ModelProto:
    """A convolution or a pooling of any geometry."""
    op = rng.choice(["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
    kernel, strides = ([rng.randint(1, top) for _ in "hw"] for top in (4, 3))
    fields = f"kernel_shape={kernel}, strides={strides}, "
    if op != "ConvTranspose" and min(np.subtract(kernel, strides)) >= 0 and rng.random() < 0.3:
        fields += f'auto_pad="{rng.choice(["SAME_UPPER", "SAME_LOWER"])}"'
    else:
        fields += f"pads={[rng.randrange(size) for size in kernel * 2]}"
        if "Pool" in op:
            fields += f", ceil_mode={rng.randrange(2)}"
        else:
            fields += f", dilations={[rng.randint(1, 2) for _ in 'hw']}"
    if op == "AveragePool":
        fields += f", count_include_pad={rng.randrange(2)}"
    if op == "ConvTranspose":
        fields += f", output_padding={[rng.randrange(stride) for stride in strides]}"
    weights = f", w(2,2,{kernel[0]},{kernel[1]}), w(2)" if "Conv" in op else ""
    shape = f"x[1,2,{rng.randint(7, 12)},{rng.randint(7, 12)}]"
    return model(shape, f"y = {op}<{fields}>(x{weights})", opset=22)


def random_resize(rng: Random) -> onnx.ModelProto:
    sizes = [rng.choice([1, 2, 3, 5, 7, 13, 14]) for _ in "hw"]
    places = rng.choice(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
    fields = f'mode="{rng.choice(["nearest", "linear", "cubic"])}", '
    fields += f'coordinate_transformation_mode="{places}", '
    fields += f'nearest_mode="{rng.choice(["floor", "ceil", "round_prefer_floor"])}"'
    if rng.random() < 0.5:
        wanted = f"f(1,1,{rng.choice([1, 1.5, 2, 3, 4])},{rng.choice([1.3, 2, 2, 8])})"
    else:
        wanted = f", i(1,2,{rng.randint(1, 30)},{rng.randint(1, 30)})"
    return model(f"x{[1, 2, *sizes]}", f"y = Resize<{fields}>(x, , {wanted})")


def random_moves(rng: Random) -> onnx.ModelProto:
    """Transposes and reshapes, between nodes that depend on the order of the axes."""
    shape = [rng.choice([1, 2, 3, 4, 6]) for _ in range(4)]
    inputs, lines = f"t0{shape}", []
    for index in range(rng.randint(2, 7)):
        x, axis, kind = f"t{index}", rng.randrange(len(shape)), rng.randrange(12)
        some = [size if rng.random() < 0.5 else 1 for size in shape]
        if kind < 3:
            order = rng.sample(range(len(shape)), len(shape))
            node, shape = f"Transpose<perm={order}>({x})", [shape[each] for each in order]
        elif kind < 6:
            left, shape = int(np.prod(shape)), []
            for _ in range(rng.randint(1, 4)):
                shape.append(rng.choice([size for size in range(1, 7) if left % size == 0]))
                left //= shape[-1]
            shape.append(left)
            node = f"Reshape({x}, i({str(shape)[1:-1]}))"
        elif kind == 6:
            node = f"{rng.choice(['Add', 'Mul', 'Max'])}({x}, w({str(some)[1:-1]}))"
        elif kind == 7:
            lines.append(f"m{index} = Reduce{rng.choice(['Mean', 'Max'])}({x}, i({axis}))")
            node = f"Add(m{index}, {x})"
        elif kind == 8:
            node, shape[axis] = f"Concat<axis={axis}>({x}, {x})", 2 * shape[axis]
        elif kind == 9:
            node, shape[-1] = f"MatMul({x}, w({shape[-1]},3))", 3
        elif kind == 10:
            weights = f"w({str(shape[axis:])[1:-1]})"
            node = f"LayerNormalization<axis={axis}, epsilon=0.5>({x}, {weights}, {weights})"
        else:
            node = f"Softmax<axis={axis}>({x})"
        lines.append(f"t{index + 1} = {node}")
    return model(inputs, ";".join(lines), f"t{index + 1}")
