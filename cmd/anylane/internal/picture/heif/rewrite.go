package heif

import (
	"encoding/binary"
	"maps"
	"slices"
)

// asRGB returns a HEIC file that holds the same pixels, in the one form that the C wrapper around libheif hands over intact.
//
// For an ordinary file, the wrapper returns YCbCr planes without their matrix, range or alpha, and misreads those of
// more than 8 bits. It asks libheif for 8-bit RGBA only if the primary item says that it is RGB. So a new primary item
// says that, and is derived from the old one by the identity.
func (f *File) asRGB(data []byte) []byte {
	var id uint32
	for _, it := range f.items {
		id = max(id, it.id+1)
	}

	replacements := []box{
		{"pitm", encodeFields(fullBox(1, 0), id)},
		{"iinf", f.encodeItems(id)},
		{"iref", f.encodeReferences(id)},
		{"iprp", f.encodeProperties(id)},
	}
	kept := slices.DeleteFunc(slices.Clone(f.boxes), func(b box) bool { return payloadOf(replacements, b.kind) != nil })
	meta := encodeBoxes(box{"meta", encodeFields(fullBox(0, 0), encodeBoxes(append(kept, replacements...)...))})

	// Items are located by their offsets in the file, so the old bytes stay in place, as one box of media data after the
	// file type. That also hides what some phones append to the last box.
	fileType := encodeBoxes(box{"ftyp", []byte("heic\x00\x00\x00\x00heic")})
	rewritten := slices.Concat(data, meta)
	copy(rewritten, fileType)
	copy(rewritten[len(fileType):], encodeFields(uint32(len(data)-len(fileType)), []byte("mdat")))
	return rewritten
}

func fullBox(version, flags uint32) uint32 { return version<<24 | flags }

func (f *File) encodeItems(newPrimary uint32) []byte {
	const unprotected, unnamed = uint16(0), uint8(0)
	var entries []box
	for _, it := range f.items {
		entries = append(entries, it.entry)
	}
	entries = append(entries, box{"infe", encodeFields(fullBox(3, 0), newPrimary, unprotected, []byte("iden"), unnamed)})
	return encodeFields(fullBox(1, 0), uint32(len(entries)), encodeBoxes(entries...))
}

func (f *File) encodeReferences(newPrimary uint32) []byte {
	data := encodeFields(fullBox(1, 0))
	for _, r := range append(slices.Clip(f.references), reference{"dimg", newPrimary, []uint32{f.primary}}) {
		data = append(data, encodeBoxes(box{r.kind, encodeFields(r.from, uint16(len(r.to)), r.to)})...)
	}
	return data
}

// withheld are the properties that libheif does not get. It crops and turns wrongly where chroma is subsampled or deep,
// and the wrapper asks it for grey instead of RGB if there is one channel.
var withheld = []string{"clap", "irot", "imir", "pixi"}

func (f *File) encodeProperties(newPrimary uint32) []byte {
	const bt709, sRGB, identityMatrix, fullRange = uint16(1), uint16(13), uint16(0), uint8(0x80)
	properties := append(slices.Clip(f.properties),
		box{"ispe", encodeFields(fullBox(0, 0), uint32(f.Size.X), uint32(f.Size.Y))},
		box{"colr", encodeFields([]byte("nclx"), bt709, sRGB, identityMatrix, fullRange)},
	)
	associations := maps.Clone(f.associations)
	associations[newPrimary] = []int{len(properties) - 2, len(properties) - 1}

	const wideIndices = 1
	ipma := encodeFields(fullBox(1, wideIndices), uint32(len(associations)))
	for _, id := range slices.Sorted(maps.Keys(associations)) {
		var numbers []uint16
		for _, i := range associations[id] {
			if !slices.Contains(withheld, properties[i].kind) {
				numbers = append(numbers, uint16(i+1))
			}
		}
		ipma = binary.BigEndian.AppendUint32(ipma, id)
		ipma = append(ipma, encodeFields(uint8(len(numbers)), numbers)...)
	}
	return encodeBoxes(box{"ipco", encodeBoxes(properties...)}, box{"ipma", ipma})
}
