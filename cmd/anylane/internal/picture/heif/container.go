// Package heif reads the primary image of an AVIF or HEIC file. Both are HEIF containers (ISO/IEC 23008-12).
//
// The pixels are decoded by libavif and libheif, compiled to WebAssembly. Their wrappers give neither the colour
// profile nor the cropping and rotation, so this package reads those from the container.
//
//	box.go, container.go    the boxes, and what they say about the primary image
//	transform.go            its cropping, rotation and mirroring
//	decode.go, rewrite.go   calling the decoders, and the form of file that libheif's wrapper needs
//	sandbox.go, codecs*.go  the WebAssembly runtime, and the code that it runs
package heif

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"slices"

	"github.com/anylane/anylane/vision"
)

// ErrNotInBuild is the error of Decode in a build without the decoders.
var ErrNotInBuild = errors.New("this build has no decoder for it; build anylane with -tags nodynamic")

// Is reports whether a file starts as a HEIF container does.
func Is(start []byte) bool {
	f := fieldReader{rest: start}
	size, kind := f.boxHeader()
	if kind != "ftyp" {
		return false
	}
	brands := f.rest[:min(max(size, 12)-8, uint64(len(f.rest)))]
	for brand := range slices.Chunk(brands, 4) {
		if slices.Contains([]string{"mif1", "mif2", "msf1", "heic", "heix", "avif", "avis"}, string(brand)) {
			return true
		}
	}
	return false
}

// A File is what a container says about its primary image.
type File struct {
	Format string // "avif" or "heic"
	// Size is that of the decoded pixels, before Transforms. Largest is that of the largest image in the file, which
	// bounds a tile and an alpha plane too.
	Size, Largest image.Point
	Transforms    []vision.Step // crop and turn the decoded pixels for display; EXIF's orientation only repeats them
	Grey          bool
	ICC           []byte
	// Primaries and Transfer are the code points of ITU-T H.273, or 0 if the file has none.
	Primaries, Transfer int

	boxes        []box // within the meta box
	primary      uint32
	items        []item
	references   []reference
	properties   []box
	associations map[uint32][]int // for each item, indices into properties
}

type item struct {
	id    uint32
	kind  string
	entry box
}

type reference struct {
	kind string
	from uint32
	to   []uint32
}

// maxMetaBytes leaves room for the largest colour profiles. A phone's meta box has a few kilobytes.
const maxMetaBytes = 32 << 20

// Parse reads a container's meta box, and none of its pixels.
func Parse(file io.ReaderAt) (*File, error) {
	meta, err := findTopLevel(file, "meta")
	if err != nil {
		return nil, err
	}
	size := meta.end - meta.payload
	if size > maxMetaBytes {
		return nil, fmt.Errorf("its meta box has %d bytes", size)
	}
	payload := make([]byte, size)
	if n, _ := file.ReadAt(payload, meta.payload); n < len(payload) {
		return nil, errCutShort
	}

	contents := fieldReader{rest: payload}
	contents.fullBox()
	f := &File{boxes: contents.boxes()}
	if err := cmp.Or(contents.err, f.readItems(), f.readReferences(), f.readProperties()); err != nil {
		return nil, err
	}
	if err := f.describePrimary(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) readItems() error {
	pitm := fieldReader{rest: payloadOf(f.boxes, "pitm")}
	version, _ := pitm.fullBox()
	f.primary = pitm.sinceVersion(version, 1)

	iinf := fieldReader{rest: payloadOf(f.boxes, "iinf")}
	version, _ = iinf.fullBox()
	iinf.sinceVersion(version, 1) // the count
	for _, entry := range iinf.boxes() {
		infe := fieldReader{rest: entry.payload}
		version, _ := infe.fullBox()
		id := infe.sinceVersion(version, 3)
		infe.uint(2) // the protection scheme
		f.items = append(f.items, item{id, string(infe.bytes(4)), entry})
	}
	return cmp.Or(pitm.err, iinf.err)
}

func (f *File) readReferences() error {
	iref := fieldReader{rest: payloadOf(f.boxes, "iref")}
	if iref.rest == nil {
		return nil
	}
	version, _ := iref.fullBox()
	for _, b := range iref.boxes() {
		entry := fieldReader{rest: b.payload}
		r := reference{kind: b.kind, from: entry.sinceVersion(version, 1)}
		for range entry.uint(2) {
			r.to = append(r.to, entry.sinceVersion(version, 1))
		}
		if entry.err != nil {
			return entry.err
		}
		f.references = append(f.references, r)
	}
	return iref.err
}

func (f *File) readProperties() error {
	iprp := fieldReader{rest: payloadOf(f.boxes, "iprp")}
	children := iprp.boxes()
	ipco := fieldReader{rest: payloadOf(children, "ipco")}
	f.properties = ipco.boxes()

	f.associations = map[uint32][]int{}
	for _, child := range children {
		if child.kind != "ipma" {
			continue
		}
		if err := f.readAssociations(child.payload); err != nil {
			return err
		}
	}
	return cmp.Or(iprp.err, ipco.err)
}

func (f *File) readAssociations(payload []byte) error {
	ipma := fieldReader{rest: payload}
	version, flags := ipma.fullBox()
	width := uint64(1 + flags&1)
	essential := uint32(1) << (8*width - 1)

	for entries := ipma.uint(4); entries > 0 && ipma.err == nil; entries-- {
		id := ipma.sinceVersion(version, 1)
		for range ipma.uint(1) {
			number := int(ipma.uint(width) &^ essential) // from 1; 0 stands for no property
			if number > len(f.properties) {
				return fmt.Errorf("item %d has property %d of %d", id, number, len(f.properties))
			}
			if number > 0 {
				f.associations[id] = append(f.associations[id], number-1)
			}
		}
		if len(f.associations[id]) > math.MaxUint8 {
			return fmt.Errorf("item %d has too many properties", id)
		}
	}
	return ipma.err
}

// holdsItems reports whether a file of some size has all the bytes that the iloc box points to.
func (f *File) holdsItems(fileSize int) bool {
	iloc := fieldReader{rest: payloadOf(f.boxes, "iloc")}
	version, _ := iloc.fullBox()
	widths := uint64(iloc.uint(2))
	offsetWidth, lengthWidth, baseWidth, indexWidth := widths>>12, widths>>8&15, widths>>4&15, widths&15
	if version == 0 {
		indexWidth = 0
	}

	for items := iloc.sinceVersion(version, 2); items > 0 && iloc.err == nil; items-- {
		iloc.sinceVersion(version, 2) // the item's number
		inFile := version == 0 || iloc.uint(2)&15 == 0
		iloc.uint(2) // the data reference
		base := iloc.uint(baseWidth)
		extents := iloc.uint(2)
		if offsetWidth+lengthWidth == 0 {
			extents = min(extents, 1) // they take no bytes, and are all the same
		}
		for range extents {
			iloc.uint(indexWidth)
			end := uint64(base) + uint64(iloc.uint(offsetWidth)) + uint64(iloc.uint(lengthWidth))
			if inFile && end > uint64(fileSize) {
				return false
			}
		}
	}
	return iloc.err == nil
}

// referent returns the first item to which one refers in some way.
func (f *File) referent(from uint32, kind string) (id uint32, found bool) {
	for _, r := range f.references {
		if r.from == from && r.kind == kind && len(r.to) > 0 {
			return r.to[0], true
		}
	}
	return 0, false
}

func (f *File) propertiesOf(id uint32) []box {
	var properties []box
	for _, i := range f.associations[id] {
		properties = append(properties, f.properties[i])
	}
	return properties
}

// codecs are by the type of a coded item. Only the first two can be decoded.
var codecs = map[string]string{
	"av01": "avif", "hvc1": "heic",
	"avc1": "H.264", "vvc1": "H.266", "jpeg": "JPEG", "j2k1": "JPEG 2000", "unci": "uncompressed pixels",
}

func (f *File) describePrimary() error {
	coded, derived := f.referent(f.primary, "dimg") // of a grid, the first tile
	if !derived {
		coded = f.primary
	}
	i := slices.IndexFunc(f.items, func(it item) bool { return it.id == coded })
	if i < 0 {
		return errors.New("its primary image is missing")
	}
	kind := f.items[i].kind
	f.Format = codecs[kind]
	if f.Format != "avif" && f.Format != "heic" {
		return fmt.Errorf("it holds %s, and not HEVC or AV1", cmp.Or(f.Format, fmt.Sprintf("%q", kind)))
	}

	properties := f.propertiesOf(f.primary)
	f.Size = spatialExtent(payloadOf(properties, "ispe"))
	if f.Size.X < 1 || f.Size.Y < 1 {
		return errors.New("its primary image has no size")
	}
	for _, p := range f.properties {
		if size := spatialExtent(p.payload); p.kind == "ispe" && area(size) > area(f.Largest) {
			f.Largest = size
		}
	}

	// Some encoders describe the colours only on the tiles.
	f.describeColours(f.propertiesOf(coded))
	f.describeColours(properties)
	return f.describeTransforms(properties)
}

func spatialExtent(ispe []byte) image.Point {
	p := fieldReader{rest: ispe}
	p.fullBox()
	return image.Pt(int(min(p.uint(4), math.MaxInt32)), int(min(p.uint(4), math.MaxInt32)))
}

func area(size image.Point) int64 { return int64(size.X) * int64(size.Y) }

func (f *File) describeColours(properties []box) {
	for _, property := range properties {
		p := fieldReader{rest: property.payload}
		switch property.kind {
		case "hvcC":
			p.bytes(16)
			const monochrome = 0
			f.Grey = p.uint(1)&3 == monochrome
		case "av1C":
			p.bytes(2)
			const monochrome = 0x10
			f.Grey = p.uint(1)&monochrome != 0
		case "colr":
			switch string(p.bytes(4)) {
			case "nclx":
				f.Primaries, f.Transfer = int(p.uint(2)), int(p.uint(2))
			case "prof", "rICC":
				f.ICC = p.rest
			}
		}
	}
}
