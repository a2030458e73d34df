package npy

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/anylane/anylane/tensor"
)

func file(descr, fortran, shape, data string) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, fortran, shape)
	return string(binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(header)))) + header + data
}

func version3(v1 string) string { return Magic + "\x03\x00" + v1[8:10] + "\x00\x00" + v1[10:] }

func same(a, b *tensor.Tensor) bool {
	return a.String() == b.String() && bytes.Equal(a.Bytes(), b.Bytes())
}

func TestOrders(t *testing.T) {
	for contents, want := range map[string]*tensor.Tensor{
		file(">i2", "False", "(2,)", "\x00\x01\x02\x00"):      tensor.Of([]int16{1, 512}, 2),
		file(">f4", "False", "()", "\x3f\x80\x00\x00"):        tensor.Of([]float32{1}),
		file("|u1", "True", "(2, 3)", "adbecf"):               tensor.Of([]byte("abcdef"), 2, 3),
		file("|u1", "True", "(2, 3, 2)", "agciekbhdjfl"):      tensor.Of([]byte("abcdefghijkl"), 2, 3, 2),
		file(">u2", "True", "(2, 2)", "\x00a\x00c\x00b\x00d"): tensor.Of([]uint16{'a', 'b', 'c', 'd'}, 2, 2),
		version3(file("|u1", "False", "(1,)", "a")):           tensor.Of([]byte("a"), 1),
		file("<f8", "True", "(0, 3)", ""):                     tensor.New(tensor.Float64, 0, 3),
	} {
		if got, err := Read(strings.NewReader(contents)); err != nil || !same(got, want) {
			t.Errorf("%q: got %v, %v", contents, got, err)
		}
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	whole := file("<f4", "False", "(2, 1)", "12345678")
	bad := map[string]string{
		file("|O", "False", "(1,)", "pickle"):                      `"|O"`,
		file("<c8", "False", "(1,)", "12345678"):                   `"<c8"`,
		file("", "False", "(1,)", "1"):                             `type ""`,
		file("<f4", "False", "(-1,)", ""):                          "-1",
		file("|u1", "False", "(1000000000,)", "1"):                 "cut short",
		file("|u1", "True", "("+strings.Repeat("1,", 65)+")", "1"): "damaged",
		Magic + "\x02\x00\xff\xff\xff\xff{}":                       "damaged",
		strings.Replace(whole, "'descr'", "'other'", 1):            "damaged",
		strings.Replace(whole, "\n", " ", 1):                       "damaged",
	}
	for n := range len(whole) {
		bad[whole[:n]] = "it is "
	}
	for contents, want := range bad {
		if _, err := Read(strings.NewReader(contents)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", contents, err, want)
		}
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	want := map[string]*tensor.Tensor{}
	for typ := tensor.Float32; typ <= tensor.BFloat16; typ++ {
		for _, shape := range [][]int{{}, {3}, {2, 0}, {2, 1, 3}} {
			array := tensor.New(typ, shape...)
			for i := range array.Bytes() {
				array.Bytes()[i] = byte(i % 2)
			}
			want["layer/"+array.String()] = array
			var alone bytes.Buffer
			if err := Write(&alone, array); err != nil || (alone.Len()-len(array.Bytes()))%64 != 0 {
				t.Errorf("%v: %v, with %d bytes", array, err, alone.Len())
			}
		}
	}
	var archive bytes.Buffer
	if err := WriteArchive(&archive, want); err != nil {
		t.Fatal(err)
	}
	got, err := DecodeArchive(archive.Bytes())
	if err != nil || len(got) != len(want) {
		t.Fatalf("got %d arrays, %v", len(got), err)
	}
	for name := range want {
		if !same(got[name], want[name]) {
			t.Errorf("%s came back as %v", name, got[name])
		}
	}
}

func TestArchivesAreUnpackedAndChecked(t *testing.T) {
	pack := func(method uint16) []byte {
		var contents bytes.Buffer
		archive := zip.NewWriter(&contents)
		member, _ := archive.CreateHeader(&zip.FileHeader{Name: "x.npy", Method: method})
		fmt.Fprint(member, file("|u1", "False", "(5,)", "hello"))
		archive.Close()
		return contents.Bytes()
	}
	if got, err := DecodeArchive(pack(zip.Deflate)); err != nil || string(got["x"].Bytes()) != "hello" {
		t.Errorf("compressed: got %v, %v", got, err)
	}
	if _, err := DecodeArchive(bytes.Replace(pack(zip.Store), []byte("hello"), []byte("jello"), 1)); err == nil {
		t.Error("a changed byte was not noticed")
	}
}

func TestNoNameLeadsOutOfTheFolder(t *testing.T) {
	arrays := map[string]*tensor.Tensor{}
	want := map[string]bool{}
	for name, member := range map[string]string{
		"y:0": "y:0", "net/é 1+2": "net/é 1+2", "onnx::Add_1": "onnx::Add_1", "..": "..", "": "",
		"../a": "..%2Fa", "a/../../b": "a%2F..%2F..%2Fb", "/a": "%2Fa", "%2Fa": "%252Fa", `..\a`: "..%5Ca",
		"C:/a": "C%3A%2Fa", "a\x1b\n": "a%1B%0A", "\xff": "%FF",
	} {
		arrays[name], want[member+".npy"] = tensor.Of([]byte(name), len(name)), true
	}
	var contents bytes.Buffer
	if err := WriteArchive(&contents, arrays); err != nil {
		t.Fatal(err)
	}
	archive, err := OpenArchive(contents.Bytes())
	if err != nil || len(archive) != len(arrays) {
		t.Fatalf("got %d arrays, %v", len(archive), err)
	}
	for name, member := range archive {
		if got, err := archive.Read(name); err != nil || string(got.Bytes()) != name || !want[member.Name] {
			t.Errorf("%q is in %q: %v", name, member.Name, err)
		}
	}
}
