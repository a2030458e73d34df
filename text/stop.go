package text

import "strings"

// A stopFilter passes text on until a stop string, and holds back an end that may be the start of one.
type stopFilter struct {
	stops []string
	held  string
	found bool
}

// add returns the text that is now known to come before any stop string.
func (f *stopFilter) add(piece string) string {
	if f.found {
		return ""
	}
	text := f.held + piece
	end := len(text)
	for _, stop := range f.stops {
		if at := strings.Index(text, stop); at >= 0 {
			end, f.found = min(end, at), true
		}
	}

	f.held = ""
	if !f.found {
		end = f.firstPossibleStop(text)
		f.held = text[end:]
	}
	return text[:end]
}

func (f *stopFilter) firstPossibleStop(text string) int {
	for at := range text {
		for _, stop := range f.stops {
			if strings.HasPrefix(stop, text[at:]) {
				return at
			}
		}
	}
	return len(text)
}

func (f *stopFilter) flush() string { return f.held }
