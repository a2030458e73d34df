package tokenizer

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// precompiled is SentencePiece's character map: a double-array trie in the layout of Darts-clone, whose values are
// positions in a block of replacements that each end with a zero byte.
type precompiled struct {
	units        []trieUnit
	replacements string
}

type trieUnit uint32

func (u trieUnit) label() uint32  { return uint32(u & (1<<31 | 0xFF)) }
func (u trieUnit) hasLeaf() bool  { return u&(1<<8) != 0 }
func (u trieUnit) value() uint32  { return uint32(u &^ (1 << 31)) }
func (u trieUnit) offset() uint32 { return uint32(u >> 10 << (u & (1 << 9) >> 6)) }

func newPrecompiled(encoded string) (*precompiled, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil, fmt.Errorf("precompiled_charsmap: %w", err)
	}
	if len(data) == 0 {
		return &precompiled{}, nil // SentencePiece's identity rule
	}
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, errors.New("precompiled_charsmap is cut short")
	}

	p := &precompiled{units: make([]trieUnit, binary.LittleEndian.Uint32(data)/4)}
	data = data[4:]
	for i := range p.units {
		p.units[i] = trieUnit(binary.LittleEndian.Uint32(data[4*i:]))
	}
	p.replacements = string(data[4*len(p.units):])
	if !utf8.ValidString(p.replacements) {
		return nil, errors.New("precompiled_charsmap has replacements that are not UTF-8")
	}
	return p, nil
}

// unit returns a unit that matches nothing for a position outside a damaged array.
func (p *precompiled) unit(at uint32) trieUnit {
	if at >= uint32(len(p.units)) {
		return 1<<32 - 1
	}
	return p.units[at]
}

// find returns the replacement for the shortest prefix of text that has one.
func (p *precompiled) find(text []byte) (string, bool) {
	at := p.unit(0).offset()
	for _, b := range text {
		at ^= uint32(b)
		unit := p.unit(at)
		if b == 0 || unit.label() != uint32(b) {
			break
		}
		at ^= unit.offset()
		if !unit.hasLeaf() {
			continue
		}

		start := p.unit(at).value()
		if start >= uint32(len(p.replacements)) {
			break
		}
		replacement, _, _ := strings.Cut(p.replacements[start:], "\x00")
		return replacement, true
	}
	return "", false
}

// maxClusterBytes is the longest grapheme cluster that Python's library looks up as a whole.
const maxClusterBytes = 5

// normalise follows Python's library, not SentencePiece, which takes the longest match. A short grapheme cluster is
// replaced as a whole if any prefix of it has a replacement, and any other a character at a time.
func (p *precompiled) normalise(e *encoder, s segment) segment {
	e.edits = e.edits[:0]
	clustered := forClustering(s.text)
	for start := 0; start < len(s.text); {
		cluster := s.text[start : start+clusterSize(clustered[start:])]
		start += len(cluster)
		if len(cluster) <= maxClusterBytes && p.replace(e, cluster) {
			continue
		}

		for at := 0; at < len(cluster); {
			r, size := utf8.DecodeRune(cluster[at:])
			if size == len(cluster) || !p.replace(e, cluster[at:at+size]) {
				e.edits = append(e.edits, edit{r, 1})
			}
			at += size
		}
	}
	return e.applyEdits(s)
}

// replace adds the edits for some characters, if they have a replacement.
func (p *precompiled) replace(e *encoder, old []byte) bool {
	replacement, ok := p.find(old)
	if !ok {
		return false
	}

	left := int32(utf8.RuneCount(old))
	for _, r := range replacement {
		consumes := min(left, 1)
		e.edits = append(e.edits, edit{r, consumes})
		left -= consumes
	}

	if len(e.edits) > 0 {
		e.edits[len(e.edits)-1].consumes += left
	} else {
		// Python does not count characters that are removed from the very start, so every later offset lags by as many.
		e.drift += int(left) * utf8.UTFMax
	}
	return true
}

func clusterSize(text []byte) int {
	if len(text) == 1 || (text[0] != '\r' && text[0]|text[1] < utf8.RuneSelf) {
		return 1
	}
	cluster, _, _, _ := uniseg.FirstGraphemeCluster(text, -1)
	return len(cluster)
}
