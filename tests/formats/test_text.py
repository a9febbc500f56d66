import codecs

import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st
from support.peers import needs_zoo, zoo_files, zoo_id

from recaffe.errors import CaffeWarning, Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import definitions, text
from recaffe.formats.definitions import load_net, load_solver, parse_net, parse_solver

NET = """\
name: "tiny"  # COMMENT
layer { name: "data" type: "Input" top: "x" input_param { shape { dim: 1 dim: 3 } } }

layer {
  name: "fc" type: "InnerProduct" bottom: "x" top: "y"
  inner_product_param { num_output: 2 }
}
"""


def parsed(content, message):
    assert text.parse(content, message).faults == []
    return message


def complaint(content, **options):
    with pytest.raises(Error) as caught:
        parse_net(content, "net.prototxt", **options)
    return str(caught.value)


@needs_zoo
@pytest.mark.parametrize(
    "path", [p for p in zoo_files("*/*.prototxt*") if "template" not in p.name], ids=zoo_id
)
def test_agrees_with_protobuf_on_published_files(path):
    kind = pb.SolverParameter if "solver" in path.name else pb.NetParameter
    content = path.read_text(errors="replace")
    assert parsed(content, kind()) == text_format.Parse(content, kind())
    (load_solver if kind is pb.SolverParameter else load_net)(path)


@pytest.mark.parametrize(
    "content",
    [
        "name: 'a' \"b\"  'c'; type: 'x\\'y\"#', top: ['a', \"b\"] bottom: []",
        r'name: "\a\t\n\\\101\x41\303\251"',
        "loss_weight: [1, -2., .5, 1e-3, 1E+2, 1.5f, 2f, inf, -Infinity, 1e50]",
        "convolution_param: < num_output: 0x1F pad: 010 axis: -1 bias_term: f >",
        "param: [{ lr_mult: 1 }, < share_mode: 1 >] phase: TEST propagate_down: [True, 0, t]",
        "relu_param {} include { } name: '' # comment { \"",
    ],
)
def test_agrees_with_protobuf_on_rare_syntax(content):
    assert parsed(content, pb.LayerParameter()) == text_format.Parse(content, pb.LayerParameter())


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.text(), st.floats(width=32, allow_nan=False), st.integers(-(2**63), 2**63 - 1), st.booleans()
)
def test_reads_back_what_protobuf_prints(name, weight, size, as_utf8):
    layer = pb.LayerParameter(name=name, loss_weight=[weight])
    layer.reshape_param.shape.dim.append(size)
    assert parsed(text_format.MessageToString(layer, as_utf8=as_utf8), type(layer)()) == layer


CURLY = NET.replace(': "', ": \u201c").replace('"', "\u201d")


@pytest.mark.parametrize(
    "content",
    [
        NET.encode("utf-8-sig"),
        NET.replace("\n", "\r\n").encode(),
        NET.replace("\n", "\r").encode(),
        NET.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + NET.encode("utf-16-be"),
        NET.encode("utf-16-le"),
        NET.encode("utf-16-be"),
        NET.encode("utf-32"),
        NET.replace("COMMENT", "\u5377\u79ef\u5c42\u8aa0").encode("gbk"),
        NET.replace("COMMENT", "r\xe9seau \x85 simple").encode("latin-1"),
        NET.replace(" ", "\xa0").encode(),
        NET.replace(" ", "\u3000\u200b").encode(),
        CURLY.encode(),
        CURLY.replace(" ", "\xa0").encode("cp1252"),
        NET.replace('"', "\u2019").encode(),
        NET.encode() + b"\0",
    ],
    ids=range(16),
)
def test_files_as_people_save_them_read_like_clean_ones(content):
    net = parse_net(content)
    assert net.param == parse_net(NET).param
    assert list(net.layer_lines) == [2, 4]


def test_unicode_escapes():
    assert parse_net(r'name: "\u00e9\U0001F600"').param.name == "\xe9\U0001f600"


def test_curly_quotes_within_a_string_are_kept():
    assert parse_net('name: "\u201cx\u201d\xa0"').param.name == "\u201cx\u201d\xa0"


def test_a_string_that_is_not_utf_8_is_read_as_latin_1():
    with pytest.warns(CaffeWarning, match="line 1.*Latin-1"):
        assert parse_net(b'name: "r\xe9seau"').param.name == "r\xe9seau"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("output: 2", "output\uff1a2", r":6: layer 'fc': .*U\+FF1A, fullwidth colon"),
        ("output: 2", "output: \u22122", r":6: .*U\+2212, minus sign"),
        ('"fc"', '"fc\u201d\n', r":5: .*not closed.*U\+201D"),
        ("output: 2", "output: -2", "whole number from 0 to 4294967295, but got '-2'"),
        ("output: 2", "output: 2.5", "takes a whole number, but got '2.5'"),
        ("output: 2", "output: " + "9" * 5000, r"but got '9{57}\.\.\.'"),
        ("output: 2", "output 2", "expected ':' after 'num_output'"),
        ("output: 2", "output: 2 num_output: 3", "may be given once; it is on line 6"),
        ("output: 2", "output: 2 bias_term: no", "takes true or false"),
        ('"InnerProduct"', "INNER_PRODUCT", "Quoted types go with `layer`"),
        ('top: "y"', 'top: "C:\\data"', "not an escape. In a path"),
        ('top: "y"', "phase: test", "TRAIN, TEST, but got 'test'. Did you mean 'TEST'"),
        ('top: "y"', "clip_param { min: 0 }", "needs a value for 'max'"),
        ('top: "y"', "blobs_lr: 1", "old syntax"),
        ('top: "y"', "dropout_ratio: 0.5", "belongs inside dropout_param"),
        ('top: "y"', "// a note", "Comments start with #"),
        ("2 }\n}", "2 }", ":4: layer 'fc': the file ends before the '}'"),
        ("2 }\n}", "2 }\n}}", ":7: .*closes nothing"),
        ("3 } } }", "3 } }", ":4: .*closing brace missing"),
        ('top: "y"', "a {" * 101, "nested more than 100 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named_with_their_line(old, new, expected):
    with pytest.raises(Error, match=expected):
        parse_net(NET.replace(old, new), "net.prototxt")


def test_all_unknown_fields_and_types_are_reported_at_once():
    content = NET.replace("num_output", "num_ouput").replace('"Input"', '"input"')
    content += 'layer { type: "Magic" magic_param { a { b: [1, 2] } } }\n' * 8
    assert complaint(content, known_types=["Input", "InnerProduct"]).splitlines()[:3] == [
        "net.prototxt has 4 problems:",
        "  net.prototxt:2: layer 'data': unknown layer type 'input'. Did you mean 'Input'?",
        "  net.prototxt:6: layer 'fc': InnerProductParameter has no field 'num_ouput'. "
        "Did you mean 'num_output'?",
    ]
    assert "(Also on lines 9, 10, 11, 12, 13 and 2 more.)" in complaint(content)


def test_an_unknown_type_that_may_be_filtered_out_is_let_through():
    content = 'layer { type: "Mine" include { phase: TRAIN } }'
    assert parse_net(content, known_types=["ReLU"]).param.layer[0].type == "Mine"


def test_names_cannot_forge_lines_of_a_message():
    assert "\n" not in complaint(r'layer { name: "a\nb" type: "c\nd" }', known_types=[])


def test_a_file_over_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(definitions, "MAX_TEXT_BYTES", 100)
    assert "larger than the limit" in complaint(NET)


def test_loading_copies_a_message():
    source = pb.NetParameter(input=["x"], input_dim=[1, 1, 1, 1])
    assert load_net(load_net(source)).param.layer[0].type == "Input"
    assert not source.layer
    with pytest.raises(Error, match="expected a NetParameter"):
        load_net(pb.SolverParameter())
    with pytest.raises(Error, match="expected the path of a file, but got int"):
        load_net(3)


def test_inline_nets_are_upgraded_and_keep_their_lines():
    solver = parse_solver(
        'base_lr: 1\ntest_net_param { layer { name: "a" } }\n'
        'test_net_param {\nlayers { type: RELU }\n}\nnet_param {\n\nlayer { name: "b" } }',
        "solver.prototxt",
    )
    second = solver.inline_net("test_net_param", 1)
    assert (second.param.layer[0].type, second.layer_lines) == ("ReLU", [4])
    assert solver.inline_net("net_param").layer_lines == [8]
    assert (second.path, solver.line("base_lr")) == ("solver.prototxt", 1)
