package anylane_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/testing/testenv"
)

// refusedAs checks every way to load contents.
func refusedAs(t *testing.T, contents []byte, want string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(file, contents, 0o666); err != nil {
		t.Fatal(err)
	}
	errorOf := func(_ any, err error) error { return err }
	for way, err := range map[string]error{
		"Load": errorOf(anylane.Load(file)), "Read": errorOf(anylane.Read(file)),
		"LoadBytes": errorOf(anylane.LoadBytes(contents)),
		"LoadFS":    errorOf(anylane.LoadFS(fstest.MapFS{"m": {Data: contents}}, "m")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s of %d bytes, %.40q: got %v, want %q", way, len(contents), contents, err, want)
		}
	}
}

func TestWhatIsNotAModelIsNamed(t *testing.T) {
	zip := "PK\x03\x04" + strings.Repeat("\x00", 26)
	for _, c := range [][2]string{
		{"", "the file is empty"},
		{"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"},
		{"\ufeffversion https://git-lfs.github.com/spec/v1\r\n", "Git LFS pointer"},
		{"/annex/objects/SHA256E-s9--0.onnx\n", "git-annex pointer"},
		{"\n\n\n<!DOCTYPE html>\n<html>", "web page"},
		{"<!-- saved from url=(0019)https://example.com -->\r\n<HTML>", "web page"},
		{"Entry not found", `text, which starts "Entry not found"`},
		{`{"error":"Invalid username or password."}`, "Invalid username"},
		{zip + "model/data.pkl", "PyTorch checkpoint"},
		{zip + "model/data/0", "PyTorch checkpoint"},
		{zip + "model/data/weights/weight_0", "PyTorch checkpoint"},
		{"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch checkpoint"},
		{"\x80\x04\x95\x0d\x00\x00\x00\x00\x00\x00\x00\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch checkpoint"},
		{"\x80\x04\x95\x0d\x00", "Python pickle"},
		{"\x98\x2c\x00\x00\x00\x00\x00\x00{\"__metadata__\"", "safetensors"},
		{"GGUF\x03\x00\x00\x00", "GGUF"},
		{"\x14\x00\x00\x00ORTM", "ONNX Runtime's own format"},
		{"\x89HDF\r\n\x1a\n", "Keras"},
		{"\x93NUMPY\x01\x00", "NumPy file"},
		{zip + "x.npy", "NumPy file"},
		{"\xff\xd8\xff\xe0\x00\x10JFIF", "an image"},
		{"\x00\x00\x00\x18ftypheic", "an image"},
		{"<?xml version=\"1.0\"?>\n<svg>", "an SVG drawing"},
		{zip + "model.onnx", "unpack it"},
		{"\x1f\x8b\x08\x00", "unpack it"},
		{strings.Repeat("\x00", 5000), "unfinished download"},
		{"\x07\x07\x07", "not an ONNX or TFLite model"},
	} {
		refusedAs(t, []byte(c[0]), c[1])
	}
}

func TestHalfADownloadIsNamed(t *testing.T) {
	check := func(t *testing.T, file, want string) {
		whole := must(os.ReadFile(file))
		for _, length := range []int{100, len(whole) / 2, len(whole) * 9 / 10} {
			refusedAs(t, whole[:length], want)
			refusedAs(t, slices.Concat(whole[:length], make([]byte, len(whole)-length)), "unfinished download")
		}
	}
	check(t, upscaler, "cut short: it starts as an ONNX model")
	t.Run("TFLite", func(t *testing.T) {
		check(t, testenv.Shared(t, "models", "resnet8", "model.tflite"), "truncated")
	})
}
