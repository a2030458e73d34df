package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readLabels returns the lines of the labels file, or nil if none is named.
func (f *topKFlags) readLabels(limits *fileLimits) ([]string, error) {
	if f.labels == "" {
		return nil, nil
	}
	data, err := limits.read(f.labels)
	if err != nil {
		return nil, err
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.labels, err)
	}

	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	text = strings.TrimRight(text, "\n\t ")
	if text == "" {
		return nil, fmt.Errorf("%s is empty; give one label on each line", f.labels)
	}
	labels := strings.Split(text, "\n")

	// The UTF-16 decoder writes U+FFFD for what is invalid, but a vocabulary may hold that character in its own right.
	replaced := bytes.Count(decoded, []byte("\ufffd")) > replacementCharacters(data)
	for i, label := range labels {
		// NUL is how UTF-32, or UTF-16 without a byte-order mark, looks in the wrong encoding.
		if !utf8.ValidString(label) || strings.Contains(label, "\x00") || replaced && strings.Contains(label, "\ufffd") {
			return nil, fmt.Errorf("%s: line %d is not valid UTF-8, or UTF-16 with a byte-order mark; save the file as UTF-8",
				f.labels, i+1)
		}
		labels[i] = strings.TrimSpace(label)
	}
	return labels, nil
}

// replacementCharacters counts U+FFFD in text that has not been decoded.
func replacementCharacters(data []byte) int {
	var unit string
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		unit = "\xfd\xff"
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		unit = "\xff\xfd"
	default:
		return bytes.Count(data, []byte("\ufffd"))
	}

	count := 0
	for pair := range slices.Chunk(data, 2) {
		if string(pair) == unit {
			count++
		}
	}
	return count
}
