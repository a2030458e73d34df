package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"regexp"
	"strconv"

	"github.com/anylane/anylane/vision"
)

// Binary PGM and PPM are a header and then the very bytes of a Gray or an RGB image, which are used where they lie.

const netpbmField = `(?:\s|#[^\r\n]*[\r\n])+(\d{1,9})`

var netpbmHeader = regexp.MustCompile(`^P[56]` + netpbmField + netpbmField + netpbmField + `(?:#[^\r\n]*)?\s`)

func isNetpbm(data []byte) bool {
	return bytes.HasPrefix(data, []byte("P5")) || bytes.HasPrefix(data, []byte("P6"))
}

func readNetpbmHeader(data []byte) (size image.Point, white int, rest []byte, err error) {
	header := netpbmHeader.FindSubmatch(data)
	if header == nil {
		return size, 0, nil, damaged(errors.New("its header lacks a width, a height or a greatest level"))
	}
	var fields [3]int
	for i := range fields {
		fields[i], _ = strconv.Atoi(string(header[1+i]))
	}
	return image.Pt(fields[0], fields[1]), fields[2], data[len(header[0]):], nil
}

func decodeNetpbm(data []byte, limit Limit) (image.Image, error) {
	size, white, pix, err := readNetpbmHeader(data)
	if err == nil {
		err = limit.Check(size)
	}
	if err != nil {
		return nil, err
	}
	if white < 1 || white > 0xffff {
		return nil, damaged(fmt.Errorf("its greatest level is %d, expected 1 to 65535", white))
	}

	channels := 1
	if data[1] == '6' {
		channels = 3
	}
	width := 1 // of a sample, in bytes
	if white > 255 {
		width = 2
	}
	count := size.X * size.Y * channels
	if len(pix) < count*width {
		return nil, damaged(fmt.Errorf("%d×%d pixels need %d bytes, got %d", size.X, size.Y, count*width, len(pix)))
	}

	if white != 255 {
		raw := pix
		pix = make([]byte, count)
		for i := range pix {
			level := int(raw[i*width])
			if width == 2 {
				level = level<<8 | int(raw[2*i+1])
			}
			pix[i] = uint8((min(level, white)*255 + white/2) / white)
		}
	}

	if channels == 1 {
		return &image.Gray{Pix: pix[:count], Stride: size.X, Rect: image.Rectangle{Max: size}}, nil
	}
	return &vision.Packed{Pix: pix[:count], Stride: 3 * size.X, Rect: image.Rectangle{Max: size}}, nil
}

// encodePGM writes an image in grey, as binary PGM.
func encodePGM(w io.Writer, m image.Image) error {
	m, err := Apply(m, vision.Convert(vision.Gray))
	if err != nil {
		return err
	}
	return encodeNetpbm(w, "P5", m.Bounds(), m.(*image.Gray).Pix)
}

// encodePPM writes an image in colour, as binary PPM.
func encodePPM(w io.Writer, m image.Image) error {
	m, err := Apply(m, vision.Convert(vision.RGB))
	if err != nil {
		return err
	}
	return encodeNetpbm(w, "P6", m.Bounds(), m.(*vision.Packed).Pix)
}

func encodeNetpbm(w io.Writer, mark string, bounds image.Rectangle, pix []byte) error {
	_, err := fmt.Fprintf(w, "%s\n%d %d\n255\n", mark, bounds.Dx(), bounds.Dy())
	if err == nil {
		_, err = w.Write(pix)
	}
	return err
}
