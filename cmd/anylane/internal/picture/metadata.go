package picture

// Go's codecs pass over a colour profile, and cannot write one. This file finds its place in each format.

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"slices"

	"golang.org/x/image/riff"
)

// section returns nil if the bytes are not all there.
func section(data []byte, offset, size uint64) []byte {
	if offset+size > uint64(len(data)) {
		return nil
	}
	return data[offset : offset+size]
}

const (
	jpegStart = "\xff\xd8"

	markerProgressiveFrame = 0xc2
	markerScan             = 0xda
	markerRestartInterval  = 0xdd
	markerApp2             = 0xe2

	// A JPEG file holds a profile in up to 255 segments, each with this name, its number from 1, and their count.
	jpegProfileName  = "ICC_PROFILE\x00"
	jpegSegmentBytes = 0xffff - 2 - len(jpegProfileName) - 2

	// maxProfileBytes is what JPEG can hold. It also bounds what a PNG chunk may unpack to.
	maxProfileBytes = 255 * jpegSegmentBytes
)

// jpegSegments gives the marker and payload of each segment before the first scan.
func jpegSegments(data []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		rest, isJPEG := bytes.CutPrefix(data, []byte(jpegStart))
		for isJPEG && len(rest) >= 4 {
			marker := rest[1]
			if rest[0] != 0xff || marker == 0xff || marker == 0 { // padding, which decoders pass over
				rest = rest[1:]
				continue
			}
			end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
			if marker == markerScan || end < 4 || end > len(rest) || !yield(marker, rest[4:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

func jpegICC(data []byte) []byte {
	var parts [256][]byte
	for marker, payload := range jpegSegments(data) {
		part, named := bytes.CutPrefix(payload, []byte(jpegProfileName))
		if marker == markerApp2 && named && len(part) > 2 {
			parts[part[0]] = part[2:]
		}
	}
	return slices.Concat(parts[:]...)
}

func jpegWithProfile(file []byte, p Profile) []byte {
	parts := slices.Collect(slices.Chunk(p.icc, jpegSegmentBytes))
	var segments []byte
	for i, part := range parts {
		payload := slices.Concat([]byte(jpegProfileName), []byte{byte(i + 1), byte(len(parts))}, part)
		segments = append(segments, 0xff, markerApp2)
		segments = binary.BigEndian.AppendUint16(segments, uint16(2+len(payload)))
		segments = append(segments, payload...)
	}
	return slices.Insert(file, len(jpegStart), segments...)
}

const pngSignature = "\x89PNG\r\n\x1a\n"

// pngColourChunks are the chunks that say what a PNG file's values mean.
var pngColourChunks = []string{"cICP", "iCCP", "sRGB", "gAMA", "cHRM", "mDCV", "cLLI"}

// colourChunksOf returns their payloads by name.
func colourChunksOf(data []byte) map[string][]byte {
	const framing = 12 // a length, a name and a checksum
	chunks := map[string][]byte{}
	for rest := data[len(pngSignature):]; len(rest) >= framing; {
		name, size := string(rest[4:8]), uint64(binary.BigEndian.Uint32(rest))
		if name == "IDAT" || framing+size > uint64(len(rest)) {
			break
		}
		if slices.Contains(pngColourChunks, name) {
			chunks[name] = bytes.Clone(section(rest, 8, size))
		}
		rest = rest[framing+size:]
	}
	return chunks
}

func unpackICCP(chunk []byte) []byte {
	_, packed, _ := bytes.Cut(chunk, []byte{0, 0}) // the end of its name, and the one method of compression
	r, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	icc, _ := io.ReadAll(io.LimitReader(r, int64(maxProfileBytes))) // the profile's own header shows if it is whole
	return icc
}

func packICCP(icc []byte) []byte {
	chunk := bytes.NewBufferString("ICC profile\x00\x00")
	w := zlib.NewWriter(chunk)
	_, _ = w.Write(icc) // a bytes.Buffer cannot fail
	_ = w.Close()
	return chunk.Bytes()
}

func pngWithProfile(file []byte, p Profile) []byte {
	var chunks []byte
	for _, name := range pngColourChunks {
		payload := p.pngChunks[name]
		if name == "iCCP" && p.icc != nil && !p.fromGamma {
			payload = packICCP(p.icc)
		}
		if payload == nil {
			continue
		}
		named := append([]byte(name), payload...)
		chunks = binary.BigEndian.AppendUint32(chunks, uint32(len(payload)))
		chunks = append(chunks, named...)
		chunks = binary.BigEndian.AppendUint32(chunks, crc32.ChecksumIEEE(named))
	}
	const headerChunkBytes = 25
	return slices.Insert(file, len(pngSignature)+headerChunkBytes, chunks...)
}

func webpICC(data []byte) []byte {
	_, chunks, err := riff.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	for {
		name, _, payload, err := chunks.Next()
		if err != nil {
			return nil
		}
		if string(name[:]) == "ICCP" {
			icc, _ := io.ReadAll(payload)
			return icc
		}
	}
}

const tiffProfileTag, tiffEntryBytes = 34675, 12

func isTIFF(data []byte) bool {
	return bytes.HasPrefix(data, []byte("II*\x00")) || bytes.HasPrefix(data, []byte("MM\x00*"))
}

// tiffDirectory returns the entries that describe the first image.
func tiffDirectory(data []byte) (entries []byte, order binary.ByteOrder) {
	order = binary.LittleEndian
	if data[0] == 'M' {
		order = binary.BigEndian
	}
	pointer := section(data, 4, 4)
	if pointer == nil {
		return nil, order
	}
	offset := uint64(order.Uint32(pointer))
	count := section(data, offset, 2)
	if count == nil {
		return nil, order
	}
	return section(data, offset+2, uint64(order.Uint16(count))*tiffEntryBytes), order
}

// tiffEntry returns a tag's number, type, count, and value or offset, or nil if the first image lacks it.
func tiffEntry(data []byte, tag uint16) ([]byte, binary.ByteOrder) {
	entries, order := tiffDirectory(data)
	for entry := range slices.Chunk(entries, tiffEntryBytes) {
		if order.Uint16(entry) == tag {
			return entry, order
		}
	}
	return nil, order
}

func tiffICC(data []byte) []byte {
	entry, order := tiffEntry(data, tiffProfileTag)
	if entry == nil {
		return nil
	}
	return section(data, uint64(order.Uint32(entry[8:])), uint64(order.Uint32(entry[4:])))
}

// tiffWithProfile appends the profile, and a directory to replace the encoder's. The new tag sorts after all of those.
func tiffWithProfile(file []byte, p Profile) []byte {
	if p.icc == nil {
		return file
	}
	entries, order := tiffDirectory(file)
	toWord := func() { file = append(file, make([]byte, len(file)%2)...) }

	toWord()
	const untypedBytes = 7
	entry := struct {
		Tag, Type     uint16
		Count, Offset uint32
	}{tiffProfileTag, untypedBytes, uint32(len(p.icc)), uint32(len(file))}
	file = append(file, p.icc...)

	toWord()
	order.PutUint32(file[4:], uint32(len(file)))
	const noNextDirectory = uint32(0)
	for _, field := range []any{uint16(len(entries)/tiffEntryBytes + 1), entries, entry, noNextDirectory} {
		file, _ = binary.Append(file, order, field)
	}
	return file
}

// bmpICC reads the profile that a version 5 header may point to.
func bmpICC(data []byte) []byte {
	const fileHeaderBytes, v5HeaderBytes = 14, 124
	order := binary.LittleEndian
	header := section(data, fileHeaderBytes, v5HeaderBytes)
	if header == nil || order.Uint32(header) != v5HeaderBytes || string(header[56:60]) != "DEBM" { // PROFILE_EMBEDDED
		return nil
	}
	return section(data[fileHeaderBytes:], uint64(order.Uint32(header[112:])), uint64(order.Uint32(header[116:])))
}
