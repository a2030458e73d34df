package picture

import (
	"bytes"
	"fmt"
)

// unsupportedFormats are the images that people have and that no decoder here reads. Each has a mark at an offset.
var unsupportedFormats = []struct {
	offset     int
	mark, name string
}{
	{0, "\xff\x0a", "JPEG XL"},
	{4, "JXL \r\n\x87\n", "JPEG XL"},
	{4, "jP  \r\n\x87\n", "JPEG 2000"},
	{0, "\xff\x4f\xff\x51", "JPEG 2000"},
	{0, "II\xbc\x01", "JPEG XR"},
	{0, "II+\x00", "BigTIFF"},
	{0, "MM\x00+", "BigTIFF"},
	{0, "II*\x00\x10\x00\x00\x00CR", "a Canon raw photo"},
	{4, "ftypcrx ", "a Canon raw photo"},
	{0, "FUJIFILMCCD-RAW", "a Fujifilm raw photo"},
	{0, "IIRO", "an Olympus raw photo"},
	{0, "IIU\x00", "a Panasonic raw photo"},
	{0, "8BPS", "a Photoshop document"},
	{0, "gimp xcf", "a GIMP document"},
	{0, "v/1\x01", "OpenEXR"},
	{0, "#?RADIANCE", "Radiance HDR"},
	{0, "qoif", "QOI"},
	{0, "DDS ", "a DDS texture"},
	{0, "\x00\x00\x01\x00", "a Windows icon"},
	{128, "DICM", "DICOM"},
	{0, "%PDF-", "a PDF document"},
	{0, "<svg", "an SVG drawing"},
	{4, "ftypqt  ", "a QuickTime video"},
	{4, "ftypisom", "an MP4 video"},
	{4, "ftypmp4", "an MP4 video"},
}

// unsupportedFormat returns the name of a file's format if it is one of those, and otherwise "".
func unsupportedFormat(data []byte) string {
	for _, f := range unsupportedFormats {
		if bytes.HasPrefix(data[min(f.offset, len(data)):], []byte(f.mark)) {
			return f.name
		}
	}
	return ""
}

// unsupportedJPEG names the form of a JPEG file that image/jpeg has refused, or returns "" if it should have been read.
func unsupportedJPEG(data []byte) string {
	const lossless, arithmetic, arithmeticProgressive, jpegLS = 0xc3, 0xc9, 0xca, 0xf7
	var subsampledProgressive, restarts bool
	for marker, payload := range jpegSegments(data) {
		switch marker {
		case lossless:
			return "lossless JPEG"
		case arithmetic, arithmeticProgressive:
			return "JPEG with arithmetic coding"
		case jpegLS:
			return "JPEG-LS"
		case markerProgressiveFrame:
			const firstSampling, fullSize = 7, 0x11
			subsampledProgressive = len(payload) > firstSampling && payload[firstSampling] != fullSize
		case markerRestartInterval:
			restarts = !bytes.Equal(payload, []byte{0, 0})
		}
	}

	// In a scan of the luma alone, image/jpeg counts the restart interval in units of several blocks, and not of one.
	if subsampledProgressive && restarts {
		return "progressive JPEG with restart markers and subsampled colour"
	}
	return ""
}

// isRawPhoto recognises DNG, NEF and their kind. They are TIFF files, of which a decoder would read only the thumbnail.
func isRawPhoto(data []byte) bool {
	const subfileType, subDirectories, dngVersion, reducedResolution = 254, 330, 50706, 1
	if !isTIFF(data) {
		return false
	}
	kind, order := tiffEntry(data, subfileType)
	children, _ := tiffEntry(data, subDirectories)
	version, _ := tiffEntry(data, dngVersion)
	return version != nil || children != nil && kind != nil && order.Uint32(kind[8:]) == reducedResolution
}

func unsupported(name string) error {
	return fmt.Errorf("it is %s, which cannot be read; save the picture as PNG", name)
}
