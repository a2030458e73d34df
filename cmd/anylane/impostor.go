package main

import (
	"fmt"
	"regexp"
)

const exportIt = "export the model with torch.onnx.export"

// impostors are the files that people take for models, by a pattern for their first bytes.
var impostors = []struct{ pattern, what string }{
	{`^$`, "empty; download it again"},
	{`^version https://git-lfs`, `a Git LFS pointer; run "git lfs pull", or download the file itself`},
	{`(?i)^\x{feff}?\s*<(!doctype|html|head|\?xml)`, "a web page; download the raw file"},
	{`(?s)^PK.*data\.pkl`, "a PyTorch checkpoint; " + exportIt},
	// A byte that is not UTF-8 matches U+FFFD. These are a pickle's mark and protocol, then PyTorch's own number.
	{`(?s)^\x{fffd}[\x02-\x05].{0,9}\x{fffd}\nl`, "a PyTorch checkpoint; " + exportIt},
	{`(?s)^.{1,5}\x00\x00\x00\{"`, "a safetensors file, which holds weights but no graph; " + exportIt},
	{`(?s)^PK.*\.npy|^\x{fffd}NUMPY`, "a NumPy file; the model comes before its inputs"},
	{`^\x{fffd}PNG|^\x{fffd}{4}..(JFIF|Exif)`, "an image; the model comes before its inputs"},
	{`^PK\x03\x04|^\x1f\x{fffd}\x08`, "an archive; unpack it first"},
}

// unmask returns an error for a file that is clearly something other than a model.
func unmask(name string, contents []byte) error {
	const telling = 256 // bytes, which in an archive hold the name of the first member
	for _, impostor := range impostors {
		if regexp.MustCompile(impostor.pattern).Match(contents[:min(len(contents), telling)]) {
			return fmt.Errorf("%s is not a model: it is %s", name, impostor.what)
		}
	}
	return nil
}
