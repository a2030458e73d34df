"""Write pictures with colour profiles beside this script, and as NAME-in-srgb.png what Little CMS makes of each.

Needs numpy, pillow, pillow-heif and libavif's avifenc.
"""

import io
import itertools
import struct
import subprocess
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, PngImagePlugin

FOLDER = Path(__file__).parent
D50 = (0.9642, 1.0, 0.8249)
# The primaries of Display P3, as XYZ adapted to D50.
P3 = ((0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407))
SRGB = ((0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410))


def fixed(*values: float) -> bytes:
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def gamma(value: float) -> bytes:
    return b"para" + bytes(8) + fixed(value)


def profile(kind: bytes, tags: dict[bytes, bytes]) -> bytes:
    """kind is the device class, the colour model and the connection space."""
    tags = {b"wtpt": b"XYZ " + bytes(4) + fixed(*D50), **tags}
    table, contents = struct.pack(">I", len(tags)), b""
    for name, data in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(contents), len(data))
        contents += data
    header = bytes(4) + b"\x04\x00\x00\x00" + kind + bytes(12) + b"acsp" + bytes(28) + fixed(*D50) + bytes(48)
    return struct.pack(">I", 128 + len(table) + len(contents)) + header + table + contents


def rgb_profile(primaries: tuple[tuple[float, float, float], ...], curve: bytes) -> bytes:
    tags = {}
    for channel, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags[channel + b"XYZ"] = b"XYZ " + bytes(4) + fixed(*primary)
        tags[channel + b"TRC"] = curve
    return profile(b"mntrRGB XYZ ", tags)


def cmyk_profile() -> bytes:
    """A made-up press, as a table from the 16 mixtures of full inks to CIELAB."""
    corners = b""
    for c, m, y, k in itertools.product((0, 1), repeat=4):
        lightness = (100 - 35 * c - 40 * m - 10 * y) * (1 - k)
        a, b = (-30 * c + 50 * m) * (1 - k), (-35 * c + 60 * y) * (1 - k)
        corners += bytes([round(lightness * 2.55), a + 128, b + 128])
    ramp = bytes(range(256))
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + fixed(1, 0, 0, 0, 1, 0, 0, 0, 1) + 4 * ramp + corners + 3 * ramp
    return profile(b"prtrCMYKLab ", {b"A2B0": table, b"A2B1": table})


def save_in_srgb(name: str, picture: Image.Image, icc: bytes) -> None:
    converted = ImageCms.profileToProfile(
        picture,
        io.BytesIO(icc),
        ImageCms.createProfile("sRGB"),
        ImageCms.Intent.RELATIVE_COLORIMETRIC,
        "RGB",
        flags=ImageCms.Flags.BLACKPOINTCOMPENSATION | ImageCms.Flags.NOOPTIMIZE,
    )
    assert converted
    converted.save(FOLDER / f"{name}-in-srgb.png", icc_profile=None)


def save_with_chunks(name: str, picture: Image.Image, chunks: dict[bytes, bytes]) -> None:
    info = PngImagePlugin.PngInfo()
    for kind, payload in chunks.items():
        info.add(kind, payload)
    picture.save(FOLDER / name, pnginfo=info)


def save_bmp(name: str, picture: Image.Image, icc: bytes) -> None:
    pixels = picture.tobytes("raw", "BGR", 0, -1)
    header = struct.pack("<IiiHHII", 124, *picture.size, 1, 24, 0, len(pixels)).ljust(56, b"\0") + b"DEBM"
    header = header.ljust(112, b"\0") + struct.pack("<III", 124 + len(pixels), len(icc), 0)
    start = b"BM" + struct.pack("<III", 138 + len(pixels) + len(icc), 0, 138)
    (FOLDER / name).write_bytes(start + header + pixels + icc)


def main() -> None:
    colours = [[[200, 70, 60], [90, 170, 80], [70, 90, 200]], [[220, 200, 90], [40, 40, 40], [150, 90, 160]]]
    picture = Image.fromarray(np.array(colours, np.uint8).repeat(48, 0).repeat(32, 1))
    picture.save(FOLDER / "untagged.png")

    srgb_curve = b"para" + bytes(4) + b"\x00\x03\x00\x00" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    p3 = rgb_profile(P3, srgb_curve)
    (FOLDER / "p3.icc").write_bytes(p3)
    save_in_srgb("p3", picture, p3)
    picture.save(FOLDER / "p3-icc.png", icc_profile=p3)
    picture.save(FOLDER / "p3-icc.jpg", icc_profile=p3, quality=100, subsampling=0, optimize=True)
    picture.save(FOLDER / "p3-icc.webp", icc_profile=p3, lossless=True)
    picture.save(FOLDER / "p3-icc.tiff", icc_profile=p3, compression="tiff_adobe_deflate")
    picture.save(FOLDER / "p3-icc.avif", icc_profile=p3, quality=100, subsampling="4:4:4")
    save_bmp("p3-icc.bmp", picture.resize((48, 32), Image.Resampling.NEAREST), p3)
    save_with_chunks("p3-cicp.png", picture, {b"cICP": bytes([12, 13, 0, 1])})
    for name, options in {
        "p3-icc": {"icc_profile": p3, "save_nclx_profile": False},
        "p3-icc-grid": {"icc_profile": p3, "save_nclx_profile": False, "tile_size": 64},
        "p3-nclx": {"color_primaries": 12, "transfer_characteristics": 13},
    }.items():
        pillow_heif.encode("RGB", picture.size, picture.tobytes(), FOLDER / f"{name}.heic", quality=95, **options)
    command = ["avifenc", "--min", "0", "--max", "0", "--cicp", "12/13/6", "untagged.png", "p3-nclx.avif"]
    subprocess.run(command, cwd=FOLDER, check=True, capture_output=True)

    picture.save(FOLDER / "srgb-icc.png", icc_profile=rgb_profile(SRGB, srgb_curve))
    save_with_chunks("srgb-gamma.png", picture, {b"gAMA": struct.pack(">I", 45455)})

    chromaticities = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    save_with_chunks("p3-gamma.png", picture, {b"gAMA": struct.pack(">I", 55556), b"cHRM": chromaticities})
    save_in_srgb("p3-gamma", picture, rgb_profile(P3, gamma(1.8)))

    grey, grey_icc = picture.convert("L"), profile(b"mntrGRAYXYZ ", {b"kTRC": gamma(1.8)})
    grey.save(FOLDER / "grey-icc.png", icc_profile=grey_icc)
    grey.convert("LA").save(FOLDER / "grey-icc-alpha.png", icc_profile=grey_icc)
    save_with_chunks("grey-gamma.png", grey, {b"gAMA": struct.pack(">I", 55556)})
    save_in_srgb("grey", grey, grey_icc)

    inks = picture.convert("CMYK")
    inks.save(FOLDER / "cmyk-icc.jpg", icc_profile=cmyk_profile(), quality=100, subsampling=0, optimize=True)
    save_in_srgb("cmyk", inks, cmyk_profile())


if __name__ == "__main__":
    main()
