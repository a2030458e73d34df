package main

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

// refusesCheaply holds each refusal to 200 MB. The peak that wait4 reports would include that of the tests' own process.
func (s *shell) refusesCheaply(patterns map[string]string) {
	s.Helper()
	for line, pattern := range patterns {
		cmd := s.command(line)
		cmd.Env = append(slices.Clip(cmd.Env), statusFile+"="+s.path("status"))
		text, _ := cmd.CombinedOutput()
		s.match(string(text), pattern)

		var peak int
		_, figure, _ := strings.Cut(string(s.read("status")), "VmHWM:")
		_, err := fmt.Sscanf(figure, "%d kB", &peak)
		s.check(errors.Join(err, os.Remove(s.path("status"))))
		if status := cmd.ProcessState.ExitCode(); status != exitFailure || peak > 200_000_000/1024 {
			s.Errorf("%s: status %d, with %d KiB", line, status, peak)
		}
	}
}

// writeSparse writes a file that goes on with zeros, which take no room.
func (s *shell) writeSparse(name string, start []byte, size int64) {
	s.write(name, start)
	s.check(os.Truncate(s.path(name), size))
}

func TestHugeArraysAreRefusedCheaply(t *testing.T) {
	s := newShell(t)
	s.write("pair.onnx", tinyonnx.Pair())
	header := func(length int64) []byte {
		text := fmt.Sprintf("{'descr': '<f4', 'fortran_order': True, 'shape': (%d,), }\n", length)
		return append(binary.LittleEndian.AppendUint16([]byte(npy.Magic+"\x01\x00"), uint16(len(text))), text...)
	}
	// The members claim a size, and hold only a header.
	archive := func(name string, length int64, claimed uint64) {
		var contents bytes.Buffer
		w := zip.NewWriter(&contents)
		for _, name := range []string{"a.npy", "b.npy"} {
			member, err := w.CreateRaw(&zip.FileHeader{
				Name: name, CompressedSize64: uint64(len(header(length))), UncompressedSize64: claimed,
			})
			s.check(err)
			_, err = member.Write(header(length))
			s.check(err)
		}
		s.check(w.Close())
		s.write(name, contents.Bytes())
	}
	archive("bomb.npz", 1<<32, 1<<34)
	archive("halves.npz", 150e6, 600e6)
	archive("liar.npz", 100e6, 400e6)
	archive("modest.npz", 400e6, 100)
	s.write("liar.npy", header(400e6))
	s.write("overflow.npy", header(1<<62))
	s.write("header.npy", []byte(npy.Magic+"\x02\x00\xff\xff\xff\x7f{"))
	s.write("liar.pb", slices.Concat(tinyonnx.Field(1, 400_000_000), tinyonnx.Field(2, tinyonnx.Float), tinyonnx.Field(9, "1234")))
	s.write("overflow.pb", slices.Concat(tinyonnx.Field(1, 1<<30), tinyonnx.Field(1, 1<<30), tinyonnx.Field(1, 1<<30), tinyonnx.Field(2, tinyonnx.Float)))
	s.writeSparse("large.npy", header(1<<29), 1<<31)
	s.refusesCheaply(map[string]string{
		"run pair.onnx bomb.npz":                        `bomb.npz: unpacked, 16 GiB is over the limit of 1.0 GiB, which --max-input-bytes`,
		"run pair.onnx halves.npz":                      `unpacked, 1.1 GiB is over the limit`,
		"run pair.onnx liar.npz":                        `its array "a": .*(cut short|EOF)`,
		"run pair.onnx modest.npz":                      `its array "a": .*(cut short|EOF)`,
		"run pair.onnx liar.npy":                        `cut short`,
		"run pair.onnx overflow.npy":                    `overflow.npy: .*(large|damaged)`,
		"run pair.onnx header.npy":                      `damaged`,
		"run pair.onnx liar.pb":                         `needs 400000000 elements`,
		"run pair.onnx overflow.pb":                     `overflow.pb: .*large`,
		"bench pair.onnx large.npy":                     `large.npy: 2.0 GiB is over the limit`,
		"run pair.onnx --labels large.npy":              `large.npy: 2.0 GiB is over the limit`,
		"run pair.onnx /dev/zero --max-input-bytes 1MB": `over the limit`,
	})
}

func TestHugeImagesAreRefusedCheaply(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, 1, 3, 2, 2))
	s.write("wide.onnx", identity(tinyonnx.Float, 1, 3, 20_000, 20_000))
	s.writePhoto("small.png")
	png := s.read("small.png")
	binary.BigEndian.PutUint64(png[16:], 20_000<<32|20_000)
	binary.BigEndian.PutUint32(png[29:], crc32.ChecksumIEEE(png[12:29]))
	s.write("claim.png", png)
	s.writeSparse("whole.pgm", []byte("P5 20000 20000 255\n"), 400e6+19)
	// A TIFF's description comes after its pixels: the width, the height, 8 bits and grey.
	s.writeSparse("whole.tiff", binary.LittleEndian.AppendUint32([]byte("II*\x00"), 400e6+8), 400e6+8)
	tiff, err := os.OpenFile(s.path("whole.tiff"), os.O_APPEND|os.O_WRONLY, 0)
	s.check(err)
	s.check(binary.Write(tiff, binary.LittleEndian, []uint16{
		4, 256, 3, 1, 0, 20_000, 0, 257, 3, 1, 0, 20_000, 0, 258, 3, 1, 0, 8, 0, 262, 3, 1, 0, 1, 0, 0, 0,
	}))
	s.check(tiff.Close())
	const want = `20000×20000 is over the limit of 268435456 pixels, which --max-pixels changes`
	for _, file := range []string{"claim.png", "whole.pgm", "whole.tiff"} {
		s.refusesCheaply(map[string]string{
			"run model.onnx " + file: want, "demo " + file: want, "filter -o out.png " + file + " median:3": want,
		})
	}
	s.refusesCheaply(map[string]string{"run wide.onnx small.png": want})
}

func TestAFullDiskLeavesTheOldOutput(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, "n"))
	s.writeArray("x.npy", tensor.New(tensor.Float32, 10_000))
	s.write("out/old.npz", []byte("old"))
	for _, output := range []string{"out/old.npz", "out/new.npz"} {
		cmd := s.command("run model.onnx x.npy -o " + output)
		limited := exec.Command("sh", append([]string{"-c", `ulimit -f 8 && exec "$@"`, "sh"}, cmd.Args...)...)
		limited.Dir, limited.Env = cmd.Dir, cmd.Env
		text, err := limited.CombinedOutput()
		s.match(fmt.Sprint(string(text), err), output+`.*file too large\nexit status 1`)
	}
	if left, err := os.ReadDir(s.path("out")); err != nil || len(left) != 1 || string(s.read("out/old.npz")) != "old" {
		t.Errorf("the folder has %v (%v), and the file %.20q", left, err, s.read("out/old.npz"))
	}
}

func TestAPictureTooLargeForTheDataLimitIsAnError(t *testing.T) {
	s := newShell(t)
	var file bytes.Buffer
	s.check(png.Encode(&file, image.NewNRGBA(image.Rect(0, 0, 8000, 8000))))
	s.write("large.png", file.Bytes())

	cmd := s.command("filter large.png mirror -o out.ppm")
	limited := exec.Command("sh", append([]string{"-c", `ulimit -d 400000 && exec "$@"`, "sh"}, cmd.Args...)...)
	limited.Dir, limited.Env = cmd.Dir, cmd.Env
	text, err := limited.CombinedOutput()
	s.match(fmt.Sprint(string(text), err), `large.png.*memory.*\nexit status 1`)
}

func TestAnInterruptLeavesTheOldOutput(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, "n"))
	s.write("old.json", []byte("old"))
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		cmd := s.command("bench model.onnx --time 1h --trace old.json")
		notes, err := cmd.StderrPipe()
		s.check(err)
		s.check(cmd.Start())
		_, err = notes.Read(make([]byte, 1)) // of the note on the shape, which comes before the first run
		s.check(err)
		s.check(cmd.Process.Signal(signal))
		if err := cmd.Wait(); err == nil || string(s.read("old.json")) != "old" {
			t.Errorf("%v: %v, and the file has %.20q", signal, err, s.read("old.json"))
		}
	}
}
