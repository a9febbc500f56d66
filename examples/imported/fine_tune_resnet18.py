"""Fine-tune PyTorch's ResNet-18 on a folder that has a subfolder of pictures for each class.

It writes tuned.prototxt, tuned.caffemodel and tuned_classes.txt, which Caffe 1.0 can read too. The
tuned net takes pictures as Caffe's do: BGR, from 0 to 255.
"""

import argparse
import random
from pathlib import Path

import numpy as np
from google.protobuf import text_format

import caffe
from caffe import layers as L
from caffe.proto import caffe_pb2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pictures", type=Path)
parser.add_argument("--onnx", help="a classifier's file; by default timm's ResNet-18 is downloaded")
parser.add_argument("--size", type=int, default=224, help="the height and width to train at")
parser.add_argument("--batch", type=int, default=16)
parser.add_argument("--steps", type=int, default=200)
args = parser.parse_args()

# One picture in five is held back, to test with.
classes = sorted(path.name for path in args.pictures.glob("[!.]*") if path.is_dir())
lines = [
    f"{path.resolve()} {label}\n"
    for label, name in enumerate(classes)
    for path in sorted((args.pictures / name).iterdir())
    if path.suffix.lower() in (".bmp", ".jpeg", ".jpg", ".png")
]
if len(classes) < 2 or len(lines) < 5:
    parser.error(f"{args.pictures} needs a subfolder of pictures for each of two or more classes")
random.Random(0).shuffle(lines)
held = len(lines) // 5
Path("tuned_test.txt").write_text("".join(lines[:held]), "utf-8")
Path("tuned_train.txt").write_text("".join(lines[held:]), "utf-8")
Path("tuned_classes.txt").write_text("\n".join(classes) + "\n", "utf-8")

shape, imported = (1, 3, args.size, args.size), ("imported.prototxt", "imported.caffemodel")
if args.onnx:
    import onnx

    name = onnx.load(args.onnx, load_external_data=False).graph.input[0].name
    print(caffe.import_onnx(args.onnx, *imported, shapes={name: shape}))
else:
    import timm

    module = timm.create_model("resnet18.a1_in1k", pretrained=True)
    caffe.from_torch(module, np.zeros(shape, np.float32), *imported)

definition = text_format.Parse(Path(imported[0]).read_text("utf-8"), caffe_pb2.NetParameter())
first, *body, last = definition.layer
if last.type != "InnerProduct":
    parser.error(f"the model must end in a fully connected layer, but ends in {last.type}")
# Weights are loaded by layer name, so under a new name the last layer starts afresh.
last.name = last.top[0] = "scores"
last.inner_product_param.num_output = len(classes)

# A fixed convolution makes Caffe's pictures into PyTorch's: RGB, less ImageNet's mean, over its
# deviation.
mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
convert = caffe_pb2.LayerParameter(name="convert", type="Convolution", bottom=["picture"])
convert.top.append(first.top[0])
convert.param.extend([caffe_pb2.ParamSpec(lr_mult=0, decay_mult=0)] * 2)
convert.convolution_param.num_output = 3
convert.convolution_param.kernel_size.append(1)
first.name = first.top[0] = "picture"
deploy = caffe_pb2.NetParameter(name="tuned", layer=[first, convert, *body, last])
Path("tuned.prototxt").write_text(str(deploy), "utf-8")


def reader(source, batch, phase):
    n = caffe.NetSpec()
    n.picture, n.label = L.ImageData(
        source=source,
        batch_size=batch,
        new_height=args.size,
        new_width=args.size,
        shuffle=phase == caffe.TRAIN,
        include={"phase": phase},
        ntop=2,
    )
    return n.to_proto().layer[0]


readers = [
    reader("tuned_train.txt", args.batch, caffe.TRAIN),
    reader("tuned_test.txt", 1, caffe.TEST),
]
training = caffe_pb2.NetParameter(layer=[*readers, *deploy.layer[1:]])
training.layer.add(name="loss", type="SoftmaxWithLoss", bottom=["scores", "label"], top=["loss"])
solver = caffe.AdamSolver(
    training, base_lr=0.001, momentum=0.9, lr_policy="cosine", max_iter=args.steps, random_seed=1
)
solver.net.copy_from(imported[1])
weights, bias = solver.net.params["convert"]
weights.data[:, :, 0, 0] = np.eye(3)[::-1] / (255 * deviation[:, None])
bias.data[...] = -mean / deviation

while solver.iter < args.steps:
    solver.step(min(20, args.steps - solver.iter))
    print(f"step {solver.iter}, loss: {solver.net.blobs['loss'].data:.4f}")
solver.net.save("tuned.caffemodel")

test = caffe.Net(training, caffe.TEST, weights="tuned.caffemodel")
right = 0
for _ in range(held):
    blobs = test.forward(blobs=["scores", "label"])
    right += blobs["scores"].argmax() == blobs["label"][0]
print(f"{held} held-back pictures, accuracy: {right / held:.3f}")
