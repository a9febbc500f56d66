"""The benchmark's ratios and settings, on figures that are made up."""

import sys


def cells(text, start):
    (line,) = [line for line in text.splitlines() if line.startswith(f"| {start}")]
    return [cell.strip() for cell in line.split("|")[1:-1]]


def test_the_summary_has_the_mean_and_the_worst_net_against_each_ones_fastest_peer():
    from benchmarks.tables import format_results

    deploy = {
        "wide": {"recaffe": 1, "opencv": 9, "mnn": 8, "caffe": 2},
        "tiny": {"recaffe": 2, "opencv": 4, "ncnn: one thread": 1},
        "unmatched": {"recaffe": 3},
    }
    train = {"lenet": {"recaffe": 1, "pytorch": 4, "pytorch: channels-last": 3}}
    text = format_results(
        {"setting": {}, "sections": {"deploy": deploy, "train": train}, "notes": []}
    )
    published = ["2 of 3", "2.00", "0.50 on tiny", ">= 1.5, each >= 1", "no"]
    assert cells(text, "One image, published nets")[1:] == published
    assert cells(text, "Solver step")[2:] == ["3.00", "3.00 on LeNet", ">= 2.6, each >= 1.7", "yes"]


def test_the_worst_cost_is_the_largest():
    from benchmarks.tables import format_results

    rows = {"a": {"default": 1.3, "lean": 1, "recaffe": 2}, "b": {"default": 1, "recaffe": 1}}
    text = format_results({"setting": {}, "sections": {"deploy": rows}, "notes": []})
    assert cells(text, "Worst")[-1] == "1.30 on a"


def test_a_run_held_to_avx2_tells_those_that_are_held_from_the_others():
    from benchmarks.tables import format_results

    rows = {"net": {"lean": 2, "onnxruntime": 3, "openvino": 5}}
    text = format_results({"setting": {}, "sections": {}, "avx2": {"infer": rows}, "notes": []})
    assert cells(text, "net")[-2:] == ["1.50", "2.50"]
    assert "on each net, held to AVX2" in text


def test_pytorch_has_the_tuned_allocator_where_it_is_timed(tmp_path, monkeypatch):
    from benchmarks import bench, peers, race, sections
    from benchmarks.files import NetFiles

    raced = []
    monkeypatch.setattr(bench, "race", lambda entries, _: raced.append(entries) or race.Outcome())
    monkeypatch.setattr(sections, "_start_each", lambda *_: {})
    held = bench.Bench({"pytorch": peers.Peer(sys.executable, "2")}, threads=1, avx2=True)
    files = NetFiles("lenet", tmp_path, batch=2)
    sections.training(held, files)
    sections.memory(held, files)
    timed, measured, _ = raced
    for name in ("pytorch", "pytorch: channels-last"):
        assert peers.TUNED_ALLOCATOR.items() <= timed[name].environment.items()
        assert "MALLOC_TOP_PAD_" not in measured[name].environment
        assert timed[name].environment["ONEDNN_MAX_CPU_ISA"] == "AVX2"
    assert timed["recaffe"].environment["CAFFE_MAX_ISA"] == "avx2"
    assert "MALLOC_TOP_PAD_" not in timed["recaffe"].environment


def test_work_above_the_limit_is_left_out_with_a_note(tmp_path):
    from benchmarks import inference
    from benchmarks.bench import Bench
    from benchmarks.files import NetFiles

    bench = Bench({}, threads=1, heaviest=1e11)
    assert inference.batches(bench, NetFiles("vgg16", tmp_path)) == {}
    assert bench.notes == ["VGG-16 is left out where a call takes 990 GFLOP"]
