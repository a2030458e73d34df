package tokenizer

// GPT-2's alphabet gives each byte a printable character. A printable byte of Latin-1 stands for itself, and the other 68
// take the characters from U+0100 on, in order.
const (
	alphabetEnd   = 0x100 + 68
	alphabetSpace = 'Ġ'
)

// alphabetBytes has -1 for a character outside the alphabet.
var alphabet, alphabetBytes = newAlphabet()

func newAlphabet() (characters [256]rune, bytes [alphabetEnd]int16) {
	for r := range bytes {
		bytes[r] = -1
	}

	spare := rune(0x100)
	for b := range characters {
		r := rune(b)
		if b <= ' ' || (b >= 0x7F && b <= 0xA0) || b == 0xAD {
			r = spare
			spare++
		}
		characters[b] = r
		bytes[r] = int16(b)
	}
	return characters, bytes
}

func toAlphabet(e *encoder, s segment) segment {
	for i, b := range s.text {
		e.writeRune(alphabet[b], s.alignments[i])
	}
	return e.finish()
}

// appendFromAlphabet appends the bytes that a token stands for. A token with a character outside the alphabet, as an
// added token may have, stands for itself.
func appendFromAlphabet(bytes []byte, token string) []byte {
	start := len(bytes)
	for _, r := range token {
		if r >= alphabetEnd || alphabetBytes[r] < 0 {
			return append(bytes[:start], token...)
		}
		bytes = append(bytes, byte(alphabetBytes[r]))
	}
	return bytes
}
