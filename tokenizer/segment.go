package tokenizer

import (
	"slices"
	"unicode/utf8"
)

// An alignment is the character of the caller's text from which a byte came. There is one for every byte of every
// stage, hence the narrow fields.
type alignment struct{ start, end int32 }

// A segment is valid UTF-8 with an alignment for each byte. It is never changed in place.
type segment struct {
	text       []byte
	alignments []alignment
}

func (s segment) slice(start, end int) segment {
	return segment{s.text[start:end], s.alignments[start:end]}
}

// source returns the part of the caller's text from which s.text[start:end] came. It clamps the range, because BPE's
// byte fallback also counts the bytes of a subword prefix or suffix.
func (s segment) source(start, end int) Span {
	last := len(s.text) - 1
	return Span{int(s.alignments[min(start, last)].start), int(s.alignments[min(end-1, last)].end)}
}

// alignmentBefore returns the alignment of text that is inserted at a position.
func (s segment) alignmentBefore(at int) alignment {
	if at == 0 {
		return alignment{s.alignments[0].start, s.alignments[0].start}
	}
	return s.alignments[at-1]
}

// An arena holds all the segments of one text, so that a step allocates nothing.
type arena struct {
	text       []byte
	alignments []alignment
	finished   int // where the segment that is being written begins
	edits      []edit
	drift      int // the most bytes by which alignments lag behind the truth; see precompiled.normalise
}

// load empties the arena, and returns a text as its first segment.
func (a *arena) load(text string) segment {
	a.text = append(a.text[:0], text...)
	a.alignments = slices.Grow(a.alignments[:0], len(text))
	a.finished = 0
	for at, r := range text {
		size := utf8.RuneLen(r)
		for range size {
			a.alignments = append(a.alignments, alignment{int32(at), int32(at + size)})
		}
	}
	return a.finish()
}

// finish returns what was written since the last call.
func (a *arena) finish() segment {
	s := segment{a.text[a.finished:], a.alignments[a.finished:]}
	a.finished = len(a.text)
	return s
}

func (a *arena) write(s segment) {
	a.text = append(a.text, s.text...)
	a.alignments = append(a.alignments, s.alignments...)
}

func (a *arena) writeRune(r rune, from alignment) {
	a.text = utf8.AppendRune(a.text, r)
	a.align(from)
}

func (a *arena) writeString(text string, from alignment) {
	a.text = append(a.text, text...)
	a.align(from)
}

func (a *arena) align(from alignment) {
	for len(a.alignments) < len(a.text) {
		a.alignments = append(a.alignments, from)
	}
}

func (a *arena) prepend(prefix string, s segment) segment {
	a.writeString(prefix, s.alignments[0])
	a.write(s)
	return a.finish()
}

// replace puts content in place of each match, aligned with the match's last character.
func (a *arena) replace(s segment, matches []Span, content string) segment {
	if len(matches) == 0 {
		return s
	}

	at := 0
	for _, match := range matches {
		a.write(s.slice(at, match.Start))
		a.writeString(content, s.alignmentBefore(match.End))
		at = match.End
	}
	a.write(s.slice(at, len(s.text)))
	return a.finish()
}

// An edit is a character of a step's output, and the number of input characters that it stands for.
type edit struct {
	r        rune
	consumes int32
}

// applyEdits aligns a.edits with s by counting characters. An edit takes the alignment of the first character that it
// consumes, or of the previous one if it consumes none.
func (a *arena) applyEdits(s segment) segment {
	at := 0
	for _, edit := range a.edits {
		if edit.consumes == 0 || at == len(s.text) {
			a.writeRune(edit.r, s.alignmentBefore(at))
			continue
		}
		a.writeRune(edit.r, s.alignments[at])
		for range edit.consumes {
			_, size := utf8.DecodeRune(s.text[at:])
			at += size
		}
	}
	return a.finish()
}

// characters yields each character with its alignment.
func (s segment) characters(yield func(rune, alignment) bool) {
	for at := 0; at < len(s.text); {
		r, size := utf8.DecodeRune(s.text[at:])
		if !yield(r, s.alignments[at]) {
			return
		}
		at += size
	}
}

func isASCII(text []byte) bool {
	for _, b := range text {
		if b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
