package audio

import (
	"bufio"
	"encoding/binary"
)

// skipTags discards the ID3 and APE tags that come next. A picture in one could otherwise be taken for sound.
func skipTags(r *bufio.Reader) error {
	for {
		name, size := nextTag(r)
		if size == 0 {
			return nil
		}
		if !skip(r, size) {
			return truncated("file", "it ends in an %s tag", name)
		}

		// Some taggers leave their padding out of the size. An MP4 file starts with zeros of its own.
		for startsWith(r, "\x00") && !startsWith(r, "????ftyp") {
			skip(r, 1)
		}
	}
}

// nextTag returns the kind and the length in bytes of the tag that comes next, or a length of 0.
func nextTag(r *bufio.Reader) (name string, size int64) {
	const id3v1Bytes, id3v2HeaderBytes, apeHeaderBytes = 128, 10, 32
	const id3v2HasFooter, apeIsHeader = 0x10, 0x20

	header, _ := r.Peek(id3v1Bytes)
	switch {
	case startsWith(r, "TAG") && len(header) == id3v1Bytes:
		return "ID3v1", id3v1Bytes

	case startsWith(r, "ID3") && len(header) >= id3v2HeaderBytes:
		for _, b := range header[6:id3v2HeaderBytes] {
			size = size<<7 | int64(b&0x7f)
		}
		if header[5]&id3v2HasFooter != 0 {
			size += id3v2HeaderBytes
		}
		return "ID3v2", id3v2HeaderBytes + size

	case startsWith(r, "APETAGEX") && len(header) >= apeHeaderBytes:
		if header[23]&apeIsHeader != 0 {
			size = int64(binary.LittleEndian.Uint32(header[12:]))
		}
		return "APE", apeHeaderBytes + size
	}
	return "", 0
}
