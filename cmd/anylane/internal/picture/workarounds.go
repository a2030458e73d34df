package picture

import (
	"image"
	"math"
)

// fixDecoderFaults mends two things that the decoders of golang.org/x/image get wrong without an error.
func fixDecoderFaults(photo image.Image, format string, found tags) {
	const group3, group4, blackIsZero = 3, 4, 1
	switch m := photo.(type) {
	case *image.NYCbCrA:
		fixDecoderFaults(&m.YCbCr, format, found)
	case *image.YCbCr:
		// Lossy WebP has video's ranges, 16 to 235 and 16 to 240, but comes as a type that has JPEG's, 0 to 255.
		if format == "webp" {
			stretch(m.Y, 16, 0, 255.0/219)
			stretch(m.Cb, 128, 128, 255.0/224)
			stretch(m.Cr, 128, 128, 255.0/224)
		}
	case *image.Gray:
		// A fax's runs are taken for white and black, whatever the file says that they stand for.
		isFax := found["Compression"] == group3 || found["Compression"] == group4
		if format == "tiff" && isFax && found["PhotometricInterpretation"] == blackIsZero {
			stretch(m.Pix, 0, 255, -1)
		}
	}
}

// stretch moves the level from to the level to, and scales the distances from it.
func stretch(plane []uint8, from, to, scale float64) {
	var table [256]uint8
	for i := range table {
		table[i] = uint8(min(max(math.Round(to+(float64(i)-from)*scale), 0), 255))
	}
	for i, level := range plane {
		plane[i] = table[level]
	}
}
