"""Write one small picture, beside this script, in the forms that cameras and editors save. Needs pillow and numpy."""

from pathlib import Path

import numpy as np
from PIL import Image

FOLDER = Path(__file__).parent
PHOTOMETRIC = 0x0106
ORIENTATION = 0x0112
Turn = Image.Transpose
# What a camera did to the pixels that each EXIF orientation undoes.
TURNS = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def main() -> None:
    # Six flat blocks, each one of JPEG's, so that it loses almost nothing.
    colours = [[[200, 30, 40], [20, 180, 60], [30, 50, 220]], [[250, 240, 20], [10, 10, 10], [255, 255, 255]]]
    pixels = np.array(colours, np.uint8).repeat(8, 0).repeat(8, 1)
    clean = Image.fromarray(pixels)
    for name in ("clean.png", "colour.bmp", "colour.gif"):
        clean.save(FOLDER / name)
    clean.save(FOLDER / "colour.tiff", compression="tiff_lzw")
    clean.save(FOLDER / "colour.webp", lossless=True)
    clean.quantize(6).save(FOLDER / "palette.png")
    clean.save(FOLDER / "progressive.jpg", progressive=True, quality=100, subsampling=0)
    clean.save(FOLDER / "progressive-restarts.jpg", progressive=True, quality=100, subsampling=0, restart_marker_rows=1)
    clean.save(FOLDER / "unsupported/restarts.jpg", progressive=True, restart_marker_rows=1)
    clean.convert("CMYK").save(FOLDER / "cmyk.jpg", quality=100, subsampling=0)
    clean.save(FOLDER / "damaged-exif.jpg", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f", quality=100, subsampling=0)

    clear = np.array(clean.convert("RGBA"))
    clear[8:, 16:] = 0  # the white block, as transparent black
    Image.fromarray(clear).save(FOLDER / "alpha.png")
    Image.fromarray(clear).save(FOLDER / "lossy-alpha.webp", quality=100, exact=True)
    clean.save(FOLDER / "lossy.webp", quality=100)
    grey = clean.convert("L")
    grey.convert("LA").save(FOLDER / "grey-alpha.png")
    fax = grey.convert("1", dither=Image.Dither.NONE)
    fax.save(FOLDER / "fax-black-is-zero.tiff", compression="group4")
    fax.save(FOLDER / "fax-white-is-zero.tiff", compression="group4", tiffinfo={PHOTOMETRIC: 0})
    grey.save(FOLDER / "grey-8.png")
    Image.fromarray(np.array(grey).astype(np.uint16) * np.uint16(257)).save(FOLDER / "grey-16.png")

    for value, turn in TURNS.items():
        exif = Image.Exif()
        exif[ORIENTATION] = value
        for suffix in ("jpg", "png", "webp", "tiff") if value == 6 else ("jpg",):
            turned, file = clean.transpose(turn), FOLDER / f"turned-{value}.{suffix}"
            if suffix == "jpg":
                turned.save(file, exif=exif, quality=100, subsampling=0)
            else:
                turned.save(file, exif=exif, lossless=True)
    # Some phones give the orientation four bytes.
    short, long = bytes.fromhex("0112 0003 00000001 00060000"), bytes.fromhex("0112 0004 00000001 00000006")
    photo = (FOLDER / "turned-6.jpg").read_bytes()
    assert short in photo
    (FOLDER / "turned-6-long.jpg").write_bytes(photo.replace(short, long))


if __name__ == "__main__":
    main()
