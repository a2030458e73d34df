// Package labels reads a list of class names, with one on each line. The command line takes such a file, and a TFLite
// model may hold one.
package labels

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse returns the lines of UTF-8 text, or of UTF-16 with a byte-order mark.
func Parse(data []byte) ([]string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}

	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	text = strings.TrimRight(text, "\n\t ")
	if text == "" {
		return nil, errors.New("it is empty; give one label on each line")
	}
	labels := strings.Split(text, "\n")

	// The UTF-16 decoder writes U+FFFD for what is invalid, but a vocabulary may hold that character in its own right.
	replaced := bytes.Count(decoded, []byte("\ufffd")) > replacementCharacters(data)
	for i, label := range labels {
		// NUL is how UTF-32, or UTF-16 without a byte-order mark, looks in the wrong encoding.
		if !utf8.ValidString(label) || strings.Contains(label, "\x00") || replaced && strings.Contains(label, "\ufffd") {
			return nil, fmt.Errorf("line %d is not valid UTF-8, or UTF-16 with a byte-order mark; save the file as UTF-8", i+1)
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
