"""A U-Net and a YOLO-style detector in PyTorch, to be imported."""

import torch
from torch import nn
from torch.nn import functional


def unit(inputs, outputs, kernel=3, stride=1, activation=nn.SiLU):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class UNet(nn.Module):
    """Each level is enlarged in another of the usual ways."""

    def __init__(self, width=16):
        super().__init__()
        sizes = [width << level for level in range(5)]
        self.down = nn.ModuleList(map(self.pair, [3, *sizes], sizes))
        self.enlarge = nn.ModuleList(
            [
                nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
                nn.Upsample(scale_factor=2, mode="bilinear"),
                nn.ConvTranspose2d(sizes[2], sizes[2], 3, 2, 1, output_padding=1),
                nn.ConvTranspose2d(sizes[1], sizes[1], 2, 2),
            ]
        )
        self.up = nn.ModuleList(self.pair(3 * size, size) for size in sizes[-2::-1])
        self.head = nn.Conv2d(width, 2, 1)

    @staticmethod
    def pair(inputs, outputs):
        return nn.Sequential(*(unit(n, outputs, activation=nn.ReLU) for n in (inputs, outputs)))

    def forward(self, image):
        skips = [self.down[0](image)]
        for block in self.down[1:]:
            skips.append(block(functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x, skip = enlarge(x), skips.pop()
            x = functional.pad(x, [0, skip.shape[3] - x.shape[3], 0, skip.shape[2] - x.shape[2]])
            x = block(torch.cat([skip, x], 1))
        return self.head(x)


class CrossStage(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        half = outputs // 2
        self.first, self.last = unit(inputs, outputs, 1), unit(3 * half, outputs, 1)
        self.inner = nn.Sequential(unit(half, half), unit(half, half))

    def forward(self, x):
        a, b = self.first(x).chunk(2, 1)
        return self.last(torch.cat([a, b, b + self.inner(b)], 1))


class Yolo(nn.Module):
    """A backbone with pyramid pooling, a neck that goes down and up again, and three heads."""

    def __init__(self, width=16):
        super().__init__()
        a, b, c, d = (width << level for level in range(1, 5))
        self.stem = unit(12, width)
        self.stages = nn.ModuleList(
            nn.Sequential(unit(n // 2, n, stride=2), CrossStage(n, n)) for n in (a, b, c, d)
        )
        self.pyramid = unit(4 * d, d, 1)
        self.down = nn.ModuleList([CrossStage(d + c, c), CrossStage(c + b, b)])
        self.shrink = nn.ModuleList([unit(b, b, stride=2), unit(c, c, stride=2)])
        self.up = nn.ModuleList([CrossStage(b + c, c), CrossStage(c + d, d)])
        self.heads = nn.ModuleList(nn.Conv2d(n, 3 * 7, 1) for n in (b, c, d))

    def forward(self, image):
        x = self.stem(torch.cat([image[..., i::2, j::2] for i in (0, 1) for j in (0, 1)], 1))
        maps = [x := stage(x) for stage in self.stages]
        pooled = [x] + [x := functional.max_pool2d(x, 5, 1, 2) for _ in range(3)]
        coarse = [x := self.pyramid(torch.cat(pooled, 1))]
        for block, skip in zip(self.down, maps[2:0:-1], strict=True):
            coarse.append(
                x := block(torch.cat([functional.interpolate(x, scale_factor=2), skip], 1))
            )
        levels = [x]
        for shrink, block, skip in zip(self.shrink, self.up, coarse[1::-1], strict=True):
            levels.append(x := block(torch.cat([shrink(x), skip], 1)))
        heads = [head(x) for head, x in zip(self.heads, levels, strict=True)]
        return [y.view(y.shape[0], 3, 7, *y.shape[2:]).permute(0, 1, 3, 4, 2) for y in heads]
