"""The recipe of `caffe finetune` in eager PyTorch, channels-last, with the pictures in memory.

It has its own ResNet-18, under timm's names, so that importing timm is not part of its time.
"""

import math

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

RECIPE, BEST = "recipe.pt", "best.pt"
SOLVER_FIELDS = ("base_lr", "weight_decay", "warmup_iter", "max_iter", "test_interval")
MEAN = torch.tensor([0.485, 0.456, 0.406]) * 255
DEVIATION = torch.tensor([0.229, 0.224, 0.225]) * 255


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, outputs // inputs, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if inputs != outputs:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, 2, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


def resnet18(weights: dict) -> nn.Module:
    parts = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64)}
    parts |= {"relu": nn.ReLU(inplace=True), "pool": nn.MaxPool2d(3, 2, 1)}
    for number, width in enumerate((64, 128, 256, 512), 1):
        blocks = Block(max(width // 2, 64), width), Block(width, width)
        parts[f"layer{number}"] = nn.Sequential(*blocks)
    parts |= {"mean": nn.AdaptiveAvgPool2d(1), "flat": nn.Flatten()}
    model = nn.Sequential()
    for name, part in (*parts.items(), ("fc", nn.Linear(512, len(weights["fc.bias"])))):
        model.add_module(name, part)
    model.load_state_dict(weights)
    return model.to(memory_format=torch.channels_last)


def read(paths: list, side: int) -> torch.Tensor:
    pictures = (Image.open(path).convert("RGB") for path in paths)
    resized = [each.resize((side, side), Image.Resampling.BILINEAR) for each in pictures]
    return torch.from_numpy(np.stack(resized))


def normalized(pictures: torch.Tensor) -> torch.Tensor:
    return pictures.float().sub_(MEAN).div_(DEVIATION).permute(0, 3, 1, 2)


@torch.inference_mode()
def predict(model: nn.Module, pictures: torch.Tensor, size: int) -> torch.Tensor:
    start = (pictures.shape[1] - size) // 2
    batches = pictures[:, start : start + size, start : start + size].split(25)
    return torch.cat([model.eval()(normalized(batch)).argmax(1) for batch in batches])


def main() -> None:
    recipe = torch.load(RECIPE)
    rate, decay, warm_up, steps, interval = (recipe[name] for name in SOLVER_FIELDS)
    model, size = resnet18(recipe["weights"]), recipe["size"]
    (train, labels), (test, answers) = (
        (
            read([path for path, _ in part], recipe["resize"]),
            torch.tensor([int(n) for _, n in part]),
        )
        for part in (recipe["train"], recipe["test"])
    )
    groups = [
        {"params": list(model[:-1].parameters())},
        {"params": [model.fc.weight], "lr": 10 * rate},
        {"params": [model.fc.bias], "lr": 10 * rate, "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: (1 + math.cos(math.pi * step / steps)) / 2 * min(step / max(warm_up, 1), 1),
    )
    best = -1.0
    for step, batch in enumerate(recipe["batches"], 1):
        crops = [
            train[index, row : row + size, column : column + size].flip([1] * mirrored)
            for index, mirrored, row, column in batch.tolist()
        ]
        scores = model.train()(normalized(torch.stack(crops)))
        optimizer.zero_grad()
        functional.cross_entropy(scores, labels[batch[:, 0]], label_smoothing=0.1).backward()
        optimizer.step()
        schedule.step()
        if step % interval == 0:
            accuracy = (predict(model, test, size) == answers).float().mean().item()
            print(f"PyTorch, step {step} of {steps}: test accuracy {accuracy:.4f}", flush=True)
            if accuracy >= best:
                best = accuracy
                torch.save(model.state_dict(), BEST)


if __name__ == "__main__":
    main()
