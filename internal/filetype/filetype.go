// Package filetype recognises the files that people give in place of the one they meant, and says what to do.
package filetype

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// SniffLength is how many bytes from the start of a file are looked at. In an archive they name the first member.
const SniffLength = 512

// A signature of file has one of its marks at an offset, and the text within somewhere in its first bytes.
type signature struct {
	offset      int
	magics      []string
	within      string
	description string
}

const (
	checkpoint = "a PyTorch checkpoint; export the model with torch.onnx.export"
	misplaced  = "; the model comes before its inputs"
)

// failedDownloads are what a download leaves when it does not fetch the file. Their marks are in lower case.
var failedDownloads = []signature{
	{magics: []string{"version https://git-lfs", "version https://hawser"},
		description: `a Git LFS pointer; run "git lfs pull", or download the file itself`},
	{magics: []string{"/annex/objects/"}, description: `a git-annex pointer; run "git annex get"`},
	{magics: []string{"<?xml"}, within: "<svg", description: "an SVG drawing; save the picture as PNG"},
	{magics: []string{"<!doctype", "<html", "<head>", "<!--", "<?xml", "<meta ", "<script", "<body", "from: <saved by"},
		description: "a web page; download the raw file"},
}

var notModels = []signature{
	{magics: []string{"PK"}, within: "data.pkl", description: checkpoint},
	{magics: []string{"PK"}, within: "/data/0", description: checkpoint}, // TorchScript starts with its weights
	{magics: []string{"PK"}, within: "/.data/", description: checkpoint},
	{magics: []string{"PK"}, within: "/data/weights/", description: checkpoint},
	{magics: []string{"\x80"}, within: "\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19", description: checkpoint}, // the format before 1.6
	{magics: []string{"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"},
		description: "a Python pickle; export the model to ONNX"},
	{offset: 5, magics: []string{"\x00\x00\x00{\""},
		description: "a safetensors file, which holds weights but no graph; export the model with torch.onnx.export"},
	{magics: []string{"GGUF"}, description: "a GGUF file; use an ONNX export of the model"},
	{offset: 4, magics: []string{"ORTM"},
		description: "in ONNX Runtime's own format; use the .onnx file that it was made from"},
	{magics: []string{"\x89HDF"}, description: "a Keras or other HDF5 file; convert the model to TFLite or ONNX"},
	{magics: []string{"PK"}, within: "keras_version", description: "a Keras file; convert the model to TFLite or ONNX"},
	{magics: []string{"\x93NUMPY"}, description: "a NumPy file" + misplaced},
	{magics: []string{"PK"}, within: ".npy", description: "a NumPy file" + misplaced},
	{magics: []string{"\x89PNG", "\xff\xd8\xff", "GIF8", "II*\x00", "MM\x00*"}, description: "an image" + misplaced},
	{offset: 4, magics: []string{"ftyphei", "ftypavi", "ftypmif1"}, description: "an image" + misplaced},
	{offset: 8, magics: []string{"WEBPVP8"}, description: "an image" + misplaced},
	{magics: []string{"PK\x03\x04", "\x00\x00PK\x03\x04", "\x1f\x8b\x08", "\xfd7zXZ", "7z\xbc\xaf", "\x28\xb5\x2f\xfd"},
		description: "an archive; unpack it first"},
	{offset: 257, magics: []string{"ustar"}, description: "an archive; unpack it first"},
}

func recognise(kinds []signature, start string) error {
	for _, k := range kinds {
		marked := func(mark string) bool { return strings.HasPrefix(start[min(k.offset, len(start)):], mark) }
		if slices.ContainsFunc(k.magics, marked) && strings.Contains(start, k.within) {
			return errors.New("it is " + k.description)
		}
	}
	return nil
}

func startOf(contents []byte) string { return string(contents[:min(len(contents), SniffLength)]) }

func asText(start string) string { return strings.TrimSpace(strings.TrimPrefix(start, "\ufeff")) }

// CheckDownload returns an error for what a failed download leaves, and otherwise nil.
func CheckDownload(contents []byte) error {
	if len(contents) == 0 {
		return errors.New("the file is empty")
	}
	return recognise(failedDownloads, strings.ToLower(asText(startOf(contents))))
}

// ExplainModelError explains why contents could not be read as a model. It returns failure if it knows no better.
func ExplainModelError(contents []byte, failure error) error {
	// A downloader that sets the size first leaves zeros where nothing has come yet.
	const unwritten = 1 << 10
	start := startOf(contents)
	what := CheckDownload(contents)
	if what == nil {
		what = recognise(notModels, start)
	}
	// Both formats have a control character in their first four bytes.
	isControl := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	if what == nil && len(start) >= 4 && !strings.ContainsFunc(start, isControl) {
		what = fmt.Errorf("it is text, which starts %.60q", asText(start))
	}
	switch {
	case what != nil:
		return fmt.Errorf("not a model: %w", what)
	case bytes.HasSuffix(contents, make([]byte, unwritten)):
		return fmt.Errorf("%w; it ends in zeros, as an unfinished download does", failure)
	}
	return failure
}
