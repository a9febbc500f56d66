"""VideoData's clips, against the frames that they were made from."""

import sys

import numpy as np
import pytest
from PIL import Image

import caffe
from recaffe.formats.definitions import parse_net
from recaffe.formats.weights import StoredBlob, blob_to_proto
from recaffe.net import Network

#: (frames, H, W, RGB). PNG content under a JPEG's name keeps them exact.
FRAMES = np.random.default_rng(0).integers(256, size=(8, 6, 8, 3), dtype=np.uint8)
CLIP = FRAMES[..., ::-1].transpose(3, 0, 1, 2).astype(np.float32)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, pattern in {"a b": "{:06d}.jpg", "c": "image_{:04d}.jpg"}.items():
        (tmp_path / folder).mkdir()
        for number, frame in enumerate(FRAMES, 1):
            Image.fromarray(frame).save(tmp_path / folder / pattern.format(number), "PNG")


def video_net(lines, fields, transform="", phase=caffe.TEST):
    with open("list.txt", "w") as file:
        file.write(lines)
    text = f"""layer {{ name: "in" type: "VideoData" top: "x" top: "label"
        video_data_param {{ source: "list.txt" {fields} }} transform_param {{ {transform} }} }}"""
    return Network(parse_net(text), phase)


def batch(net):
    net.forward()
    return [blob.data.copy() for blob in net.blobs]


def test_clips_of_both_forks_folders():
    fields = "batch_size: 3 new_length: 3 sampling_rate: 2"
    transform = "crop_size: 4 scale: 0.5 mean_value: [1, 2, 3]"
    x, labels = batch(video_net("a b/ 2 7\r\nc 1 4\n", fields, transform))
    whole = (CLIP - np.reshape([1, 2, 3], (3, 1, 1, 1)))[..., 1:5, 2:6] / 2
    np.testing.assert_array_equal(x, [whole[:, 1:7:2], whole[:, 0:6:2], whole[:, 1:7:2]])
    assert labels.tolist() == [7, 4, 7]


def test_the_old_syntax_with_a_mean_clip(tmp_path):
    mean = blob_to_proto(StoredBlob(CLIP[None, :, :2]))
    (tmp_path / "mean").write_bytes(mean.SerializeToString())
    (tmp_path / "list.txt").write_text("c 3 1")
    text = """layers { type: VIDEO_DATA top: "x" image_data_param { source: "list.txt" show_data: 0
        use_image: true mean_file: "mean" batch_size: 1 crop_size: 6 new_length: 2 } }"""
    (x,) = batch(Network(parse_net(text), caffe.TEST))
    np.testing.assert_array_equal(x[0], (CLIP[:, 2:4] - CLIP[:, :2])[..., 1:7])


def test_training_draws_one_start_crop_and_mirror_for_a_clip_and_resumes():
    caffe.set_random_seed(1)
    fields = "batch_size: 40 new_length: 7 use_temporal_jitter: true shuffle: true"
    net, resumed = (
        video_net("c 8 0", fields, "crop_size: 6 mirror: true", caffe.TRAIN) for _ in "ab"
    )
    choices = [
        CLIP[:, start : start + 7, :, left : left + 6][..., ::way].tobytes()
        for start in (0, 1)
        for left in (0, 1, 2)
        for way in (1, -1)
    ]
    assert len({choices.index(clip.tobytes()) for clip in batch(net)[0]}) > 8
    resumed.restore_layers(net.state_of_layers())
    np.testing.assert_array_equal(batch(resumed)[0], batch(net)[0])


@pytest.mark.parametrize(
    ("lines", "fields", "transform", "complaint"),
    [
        ("c 7 0", "new_length: 3", "", "list.txt:1: 'c': image_0009.jpg"),
        ("c 0", "", "", "should be a path, a frame's number and a label"),
        ("c 2 0", "new_length: 3 use_temporal_jitter: true", "", "has 2 frames"),
        ("list.txt 0 0", "", "", "write `use_image: false`"),
        ("list.txt 0 0", "use_image: false", "", "needs OpenCV"),
        ("c 1 0", "", "crop_size: 7", "crop_size is 7"),
        ("c 1 0", "", "crop_h: 2", "cannot apply crop_h"),
    ],
)
def test_refusals(lines, fields, transform, complaint, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(caffe.Error, match=f"layer 'in'.*{complaint}"):
        video_net(lines, fields, transform)


def test_a_video_file():
    cv2 = pytest.importorskip("cv2")
    writer = cv2.VideoWriter("v.avi", cv2.VideoWriter_fourcc(*"FFV1"), 10, (8, 6))
    for frame in FRAMES:
        writer.write(np.ascontiguousarray(frame[..., ::-1]))
    writer.release()
    x, _ = batch(video_net("v.avi 1 0", "use_image: false new_length: 3 sampling_rate: 3"))
    np.testing.assert_array_equal(x[0], CLIP[:, 1::3])
    with pytest.raises(caffe.Error, match="has 8 frames, but the clip needs 9"):
        video_net("v.avi 6 0", "use_image: false new_length: 3")
