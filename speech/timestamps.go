package speech

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/pretrained"
)

// Whisper writes a window as segments, each a timestamp, some text and a timestamp. A last timestamp with no text after it starts a
// segment that runs past the window.

// constrain rules out the tokens that would break that form, given those that have been chosen.
func (v vocabulary) constrain(logits []float32, chosen []int) {
	first := v.firstTimestamp()
	text, timestamps := logits[:first], logits[first:]
	ruleOut(text[v.end+1:])
	for _, token := range v.Suppressed {
		if token >= 0 && token < len(logits) {
			ruleOut(logits[token:][:1])
		}
	}
	if len(chosen) == 0 {
		ruleOut(text)
		ruleOut(timestamps[min(max(v.LatestFirstTick, 0), len(timestamps)-1)+1:])
		return
	}

	last := len(chosen) - 1
	latest := slices.Max(chosen) - first // since times never go back
	switch {
	case chosen[last] < first: // within a segment, which must end later than it began
		ruleOut(timestamps[:latest+1])
	case last == 0 || chosen[last-1] >= first: // a segment has begun
		ruleOut(timestamps)
	default: // one has ended
		ruleOut(text[:v.end])
		ruleOut(timestamps[:latest])
	}

	// The probability that a segment ends here is spread over neighbouring times.
	if best := pretrained.ArgMax(text); best >= 0 && pretrained.LogSumExp(timestamps) > float64(text[best]) {
		ruleOut(text)
	}
}

func ruleOut(logits []float32) {
	for i := range logits {
		logits[i] = float32(math.Inf(-1))
	}
}

// A stretch is a segment as tokens, with its frames counted from the start of the window.
type stretch struct {
	start, end int
	text       []int
}

// split returns the whole segments among a window's tokens, and how many of its frames they account for.
func (v vocabulary) split(tokens []int, frames int) (stretches []stretch, heard int) {
	var open *stretch
	for _, token := range tokens {
		frame := (token - v.firstTimestamp()) * framesPerTick
		switch {
		case frame >= 0 && open == nil:
			open = &stretch{start: frame, end: frames}
		case frame >= 0:
			open.end = frame
			stretches, open = append(stretches, *open), nil
		case open != nil:
			open.text = append(open.text, token)
		}
	}

	switch {
	case open == nil: // nothing is said after the last segment
		return stretches, frames
	case stretches == nil: // one segment fills the window
		return []stretch{*open}, frames
	default: // the next window hears the unfinished one again
		return stretches, stretches[len(stretches)-1].end
	}
}
