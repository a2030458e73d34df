"""Write HEIC and AVIF files beside this script, in the forms that phones and cameras save.

Each NAME.heic or NAME.avif shows the picture of upright.png, or of the PNG that its name starts with.
Needs numpy, pillow, pillow-heif and libavif's avifenc.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

FOLDER = Path(__file__).parent
ORIENTATION = 0x0112
Turn = Image.Transpose
# What a camera did to the pixels that each orientation undoes.
TURNS = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def blocks(width: int, height: int) -> Image.Image:
    colours = [[[200, 30, 40], [20, 180, 60], [30, 50, 220]], [[240, 230, 20], [10, 10, 10], [128, 128, 128]]]
    return Image.fromarray(np.array(colours, np.uint8)).resize((width, height), Image.Resampling.NEAREST)


def oriented(value: int) -> bytes:
    """The encoders turn this into irot and imir, and pillow-heif keeps it in the EXIF data too, as phones do."""
    exif = Image.Exif()
    exif[ORIENTATION] = value
    return exif.tobytes()


def save_heic(name: str, picture: Image.Image, deep: bool = False, **options: object) -> None:
    if deep:
        wide = np.array(picture).astype(np.uint16) * np.uint16(257)
        mode, data = ("I;16" if picture.mode == "L" else picture.mode + ";16"), wide.tobytes()
    else:
        mode, data = picture.mode, picture.tobytes()
    pillow_heif.encode(mode, picture.size, data, FOLDER / f"{name}.heic", quality=90, **options)


def save_avif(name: str, picture: Image.Image, options: str) -> None:
    with tempfile.NamedTemporaryFile(suffix=".png") as source:
        picture.save(source.name)
        command = ["avifenc", "--min", "0", "--max", "4", *options.split(), source.name, FOLDER / f"{name}.avif"]
        subprocess.run(command, check=True, capture_output=True)


def main() -> None:
    upright, small, odd = blocks(192, 128), blocks(24, 16), blocks(99, 67)
    grey, alpha = upright.convert("L"), upright.convert("RGBA")
    alpha.paste((128, 128, 128, 128), (128, 64, 192, 128))
    for name, picture in {"upright": upright, "small": small, "odd": odd, "grey": grey, "alpha": alpha}.items():
        picture.save(FOLDER / f"{name}.png")
        save_heic(name, picture)
        picture.save(FOLDER / f"{name}.avif", quality=99)

    for value, turn in TURNS.items():
        turned = odd.transpose(turn)
        save_heic(f"odd-turned-{value}", turned, exif=oriented(value))
        turned.save(FOLDER / f"odd-turned-{value}.avif", quality=95, exif=oriented(value))

    sideways = upright.transpose(TURNS[6])
    save_heic("upright-grid-turned", sideways, tile_size=64, exif=oriented(6))
    save_heic("upright-grid-10-bits", upright, deep=True, tile_size=128)
    save_heic("upright-grid-709-limited", upright, tile_size=64, matrix_coefficients=1, full_range_flag=0)
    save_heic("upright-709-limited", upright, matrix_coefficients=1, full_range_flag=0)
    save_heic("upright-422-10-bits-turned", sideways, deep=True, chroma=422, exif=oriented(6))
    save_heic("upright-2020-10-bits", upright, deep=True, matrix_coefficients=9)
    save_heic("upright-no-nclx", upright, save_nclx_profile=False, thumbnails=[64])
    save_heic("grey-10-bits", grey, deep=True)

    save_avif("upright-grid-turned", sideways, "--grid 2x3 --yuv 420 --irot 3")
    save_avif("upright-709-limited-10-bits", upright, "--depth 10 --cicp 1/13/1 --range limited")
    framed = Image.new("RGB", (208, 136))
    framed.paste(upright, (12, 2))
    save_avif("upright-cropped", framed, "--crop 12,2,192,128")
    upright.save(FOLDER / "upright-animated.avif", quality=95, save_all=True, append_images=[grey.convert("RGB")])


if __name__ == "__main__":
    main()
