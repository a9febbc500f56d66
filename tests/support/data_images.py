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


def png_chunk(kind: bytes, body: bytes, damage: int = 0) -> bytes:
    checksum = zlib.crc32(kind + body) ^ damage
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)


def tiff(samples: np.ndarray, photometric: int, tags: dict | None = None) -> bytes:
    """Of (height, width, channels) in any type. All other tags are lists of 16-bit numbers."""
    height, width, channels = samples.shape
    bits, kind = 8 * samples.itemsize, "_uif".index(samples.dtype.kind)
    fields = {256: [width], 257: [height], 258: [bits] * channels, 259: [1], 262: [photometric]}
    fields |= {273: [8], 277: [channels], 278: [height], 279: [samples.nbytes], 339: [kind]}
    content, entries = samples.tobytes(), []
    for tag, values in sorted((fields | (tags or {})).items()):
        packed = np.array(values, "<u2").tobytes()
        if len(packed) > 4:
            content, packed = content + packed, struct.pack("<I", 8 + len(content))
        entries.append(struct.pack("<HHI4s", tag, 3, len(values), packed))
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(content)) + content + directory


def _bmp_of_16_bits(values: np.ndarray, masks: tuple[int, ...]) -> bytes:
    height, width = values.shape
    start = 54 + 4 * len(masks)
    header = struct.pack("<2sI4xIIiiHHI20x", b"BM", 0, start, 40, width, height, 1, 16, len(masks))
    return header + np.array(masks, "<u4").tobytes() + values.tobytes()


def _odd_samples(rgba: np.ndarray, deep: np.ndarray) -> dict[str, bytes]:
    """Depths, ranges and kinds of alpha."""
    files = {
        "deep_rgb.tif": tiff(deep, 2),
        "signed.tif": tiff(deep[..., :1].view("<i2"), 1),
        "deep_zero_is_white.tif": tiff(deep[..., :1], 0),
        "cmyk.tif": tiff(rgba, 5),
        "gray_alpha.tif": tiff(rgba[..., :2], 1, {338: [2]}),
        "turned.tif": tiff(rgba[..., :3], 2, {274: [6]}),
        "555.bmp": _bmp_of_16_bits(deep[:, :8, 0], ()),
        "565.bmp": _bmp_of_16_bits(deep[:, :8, 0], (0xF800, 0x7E0, 0x1F)),
        "rgb.webp": _saved(Image.fromarray(pixels(40, 50, 3)), "WEBP", lossless=True),
    }
    files |= {f"alpha_{kind}.tif": tiff(rgba, 2, {338: [kind]}) for kind in range(3)}
    for maximum, dtype in ((15, "u1"), (100, "u1"), (1023, ">u2")):
        header, values = b"\n# note\n9 6\n%d\n" % maximum, deep % (maximum + 1)
        files[f"to_{maximum}.ppm"] = b"P6" + header + values.astype(dtype).tobytes()
        text = "".join(f"{value} " for value in values[..., 0].flat).encode()
        files[f"text_to_{maximum}.pgm"] = b"P2" + header + text
    return files


def _odd_metadata(rgb: Image.Image) -> dict[str, bytes]:
    """Orientations that do not count, and damage that leaves the pixels whole."""
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    jpeg, png = _saved(rgb, "JPEG", subsampling=0), _saved(rgb, "PNG")
    files = {
        "no_end.jpg": jpeg[:-2],
        "no_end_progressive.jpg": _saved(rgb, "JPEG", subsampling=0, progressive=True)[:-2],
        "junk_between.jpg": jpeg[:20] + b"junk" + jpeg[20:],
        "xmp.tif": _saved(rgb, "TIFF", tiffinfo={700: xmp}),
    }
    segments = {
        "xmp": (0xE1, b"http://ns.adobe.com/xap/1.0/\0" + xmp),
        "cut_profile": (0xE2, b"ICC_PROFILE\0"),
        "cut_exif": (0xE1, b"Exif\0\0II*\0\x08\0\0\0\x05\0"),
    }
    for name, (marker, body) in segments.items():
        segment = struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
        files[f"{name}.jpg"] = jpeg[:20] + segment + jpeg[20:]
    chunks = {
        "xmp": png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp),
        "bad_checksum": png_chunk(b"gAMA", struct.pack(">I", 45455), damage=1),
        "cut_resolution": png_chunk(b"pHYs", b"1"),
        "long_text": png_chunk(b"zTXt", b"a\0\0" + zlib.compress(b" " * 2**21)),
    }
    files |= {f"{name}.png": png[:33] + chunk + png[33:] for name, chunk in chunks.items()}
    files["late_gamma.png"] = png[:-12] + png_chunk(b"gAMA", struct.pack(">I", 45455)) + png[-12:]
    return files


def _deep_color_png(values: np.ndarray) -> bytes:
    """Pillow cannot write 16 bits for each of three channels."""
    height, width, _ = values.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
    chunks = (b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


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
    return files | _odd_samples(np.asarray(rgba), deep) | _odd_metadata(rgb)


def run_opencv(folder: Path) -> dict[str, np.ndarray]:
    """Each file under `file/NAME`, its pixels under `MODE/NAME`, and `resized/HxW`."""
    files = {f"file/{name}": np.frombuffer(file, np.uint8) for name, file in image_files().items()}
    np.savez(folder / "given.npz", source=RESIZE_FROM, sizes=RESIZE_TO, **files)
    run_caffe_python(_OPENCV_SCRIPT, cwd=folder)
    return dict(np.load(folder / "opencv.npz"))
