package npy

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/anylane/anylane/tensor"
)

// ArchiveMagic starts every .npz file, as it does any zip archive.
const ArchiveMagic = "PK"

// An Archive is the arrays of an .npz file by name, none of them unpacked yet.
type Archive map[string]*zip.File

// OpenArchive reads the index of an .npz file.
func OpenArchive(data []byte) (Archive, error) {
	index, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("it is cut short or not an .npz file: %w", err)
	}
	archive := Archive{}
	for _, member := range index.File {
		// macOS adds a folder of attributes to what it packs.
		if suffix := path.Ext(member.Name); strings.EqualFold(suffix, ".npy") && !strings.HasPrefix(member.Name, "__MACOSX/") {
			name := strings.TrimSuffix(member.Name, suffix)
			if plain, err := url.QueryUnescape(name); err == nil && MemberName(plain) == name {
				name = plain
			}
			if archive[name] != nil {
				return nil, fmt.Errorf("it has two arrays named %q", name)
			}
			archive[name] = member
		}
	}
	if len(archive) == 0 && len(index.File) > 0 {
		return nil, fmt.Errorf("it is an archive of files such as %q, and not of NumPy arrays", index.File[0].Name)
	}
	return archive, nil
}

// Size returns the bytes that an array takes once it is unpacked. Unpacking never gives more.
func (a Archive) Size(name string) uint64 { return a[name].UncompressedSize64 }

// Read unpacks an array.
func (a Archive) Read(name string) (t *tensor.Tensor, err error) {
	r, err := a[name].Open()
	if err == nil {
		defer r.Close()
		t, err = Read(r)
	}
	if err != nil {
		return nil, fmt.Errorf("its array %q: %w", name, err)
	}
	return t, nil
}

// ReadArchive reads all the arrays of an .npz file that is trusted not to fill memory.
func ReadArchive(file string) (map[string]*tensor.Tensor, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	tensors, err := DecodeArchive(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return tensors, nil
}

// DecodeArchive is ReadArchive for a file in memory.
func DecodeArchive(data []byte) (map[string]*tensor.Tensor, error) {
	archive, err := OpenArchive(data)
	if err != nil {
		return nil, err
	}
	tensors := map[string]*tensor.Tensor{}
	for name := range archive {
		if tensors[name], err = archive.Read(name); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// MemberName returns what an array is called in a file that is written here. That is its own name, unless unzipping
// would then write outside the folder or print a control character: such a name is encoded as in a URL's query. So is
// one that has a percent sign, to keep different names apart.
func MemberName(name string) string {
	isOdd := func(r rune) bool { return r == '\\' || r == '%' || !unicode.IsGraphic(r) }
	if !fs.ValidPath(name+".npy") || strings.ContainsFunc(name, isOdd) || strings.Contains(name, ":/") {
		return url.QueryEscape(name)
	}
	return name
}

// WriteArchive writes arrays by name, uncompressed as numpy.savez does.
func WriteArchive(w io.Writer, tensors map[string]*tensor.Tensor) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: MemberName(name) + ".npy", Method: zip.Store})
		if err == nil {
			err = Write(member, tensors[name])
		}
		if err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return archive.Close()
}
