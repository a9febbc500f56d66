"""Image files of every kind, and what the OpenCV in Caffe 1.0's environment makes of them."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from support.data_files import pixels
from support.peers import ROOT, run_caffe_python

RECORDING = ROOT / "tests" / "data" / "recorded" / "images.npz"
#: The values of `decode_image`'s `color`.
MODES = {"color": True, "gray": False, "own": None}
RESIZE_FROM = pixels(3, 14, 22)
RESIZE_TO = [(7, 11), (5, 9), (31, 37), (14, 3), (1, 1), (28, 44)]

_OPENCV_SCRIPT = """
    import cv2
    import numpy as np

    given = np.load("given.npz")
    results = dict(given)
    for key in given:
        if key.startswith("file/"):
            given[key].tofile("image")
            for mode, flag in (("color", 1), ("gray", 0), ("own", -1)):
                image = np.atleast_3d(cv2.imread("image", flag))
                results[mode + key[4:]] = image.transpose(2, 0, 1)
    source = np.ascontiguousarray(given["source"].transpose(1, 2, 0))
    for height, width in given["sizes"].tolist():
        resized = cv2.resize(source, (width, height))
        results["resized/%dx%d" % (height, width)] = resized.transpose(2, 0, 1)
    np.savez("opencv.npz", **results)
"""


def _saved(image: Image.Image, kind: str, **options) -> bytes:
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def _deep_color_png(values: np.ndarray) -> bytes:
    """Pillow cannot write 16 bits for each of three channels."""
    height, width, _ = values.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, b"IDAT" + zlib.compress(rows), b"IEND")
    )


def image_files() -> dict[str, bytes]:
    rgba = Image.fromarray(pixels(6, 9, 4))
    rgb = rgba.convert("RGB")
    deep = pixels(6, 9, 3, 2).view("<u2")[..., 0]
    files = {
        "rgb.png": _saved(rgb, "PNG"),
        "rgba.png": _saved(rgba, "PNG"),
        "gray.png": _saved(rgb.convert("L"), "PNG"),
        "gray_alpha.png": _saved(rgba.convert("LA"), "PNG"),
        "one_bit.png": _saved(rgb.convert("1"), "PNG"),
        "palette.png": _saved(rgb.quantize(20), "PNG"),
        "palette_alpha.png": _saved(rgb.quantize(20), "PNG", transparency=3),
        "deep_gray.png": _saved(Image.fromarray(deep[..., 0].copy()), "PNG"),
        "deep_rgb.png": _deep_color_png(deep),
        "rgb.bmp": _saved(rgb, "BMP"),
        "palette.bmp": _saved(rgb.quantize(20), "BMP"),
        "rgb.ppm": _saved(rgb, "PPM"),
        "rgb.tif": _saved(rgb, "TIFF"),
        "deep_gray.tif": _saved(Image.fromarray(deep[..., 0].copy()), "TIFF"),
        "rgb.jpg": _saved(rgb, "JPEG", subsampling=0),
        "gray.jpg": _saved(rgb.convert("L"), "JPEG"),
        "cmyk.jpg": _saved(Image.frombytes("CMYK", rgba.size, rgba.tobytes()), "JPEG"),
    }
    for chunk, content in (("gAMA", struct.pack(">I", 55555)), ("sRGB", b"\0")):
        info = PngImagePlugin.PngInfo()
        info.add(chunk.encode(), content)
        files[f"with_{chunk}.png"] = _saved(rgb, "PNG", pnginfo=info)
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        files[f"turned_{orientation}.jpg"] = _saved(rgb.convert("L"), "JPEG", exif=exif)
    return files


def run_opencv(folder: Path) -> dict[str, np.ndarray]:
    """Each file under `file/NAME`, its pixels under `MODE/NAME`, and `resized/HxW`."""
    files = {f"file/{name}": np.frombuffer(file, np.uint8) for name, file in image_files().items()}
    np.savez(folder / "given.npz", source=RESIZE_FROM, sizes=RESIZE_TO, **files)
    run_caffe_python(_OPENCV_SCRIPT, cwd=folder)
    return dict(np.load(folder / "opencv.npz"))
