package picture

import (
	"bytes"
	"errors"
	"image"
	"strings"
	"testing"
)

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	padding := strings.Repeat("\x00", 64)
	for contents, want := range map[string]string{
		"\xff\x0a\xfa\x7f" + padding:                                                         "JPEG XL",
		"\x00\x00\x00\x0cJXL \r\n\x87\n" + padding:                                           "JPEG XL",
		"\x00\x00\x00\x0cjP  \r\n\x87\n" + padding:                                           "JPEG 2000",
		"II+\x00\x08\x00\x00\x00\x10" + padding:                                              "BigTIFF",
		"MM\x00+\x00\x08\x00\x00" + padding:                                                  "BigTIFF",
		"8BPS\x00\x01" + padding:                                                             "Photoshop",
		"\x00\x00\x00\x14ftypqt  \x00\x00\x00\x00qt  ":                                       "QuickTime video",
		"II*\x00\x08\x00\x00\x00\x01\x00\x12\xc6\x01\x00" + padding:                          "raw photo", // DNG
		"\xff\xd8\xff\xc9\x00\x0b\x08\x00\x01\x00\x01\x01\x01\x11\x00":                       "arithmetic coding",
		string(read(t, "unsupported/restarts.jpg")):                                          "progressive JPEG with restart markers",
		string(bytes.ReplaceAll(read(t, "heif/small.heic"), []byte("hvc1"), []byte("vvc1"))): "H.266",
	} {
		// A caller that sees image.ErrFormat says that the file is no image at all.
		_, err := Decode([]byte(contents), DefaultLimit)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, image.ErrFormat) {
			t.Errorf("%.20q: got %v, want %q", contents, err, want)
		}
	}
}
