package tokenizer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

// An Option changes how a text is encoded.
type Option func(*settings)

type settings struct {
	bare    bool
	limit   int // the most tokens in the result
	literal spanSet
}

// Bare leaves out the template's tokens, such as [CLS] and [SEP]. It is Python's add_special_tokens=False.
func Bare() Option {
	return func(s *settings) { s.bare = true }
}

// Truncate cuts the result to at most so many tokens. The template's tokens count, and are kept. Tokens go from the end
// of the text, and in a pair from the longer text first. It is an error if the template alone is longer.
func Truncate(tokens int) Option {
	return func(s *settings) { s.limit = tokens }
}

// Literal keeps the spelling of a special token as ordinary text where it overlaps one of the spans. With no spans it
// does so everywhere, like Python's encode_special_tokens=True. In a pair, the spans apply to each of the two texts.
//
// The text is still normalised and split as one whole. Such a spelling never gives the special token's id, even if the
// model's own vocabulary has it as a piece. Text that the model does not know still gives the unknown token.
func Literal(spans ...Span) Option {
	spans = slices.Clone(spans)
	if len(spans) == 0 {
		spans = []Span{{0, math.MaxInt}}
	}
	return func(s *settings) { s.literal = append(s.literal, spans...) }
}

func newSettings(options []Option) (settings, error) {
	s := settings{limit: math.MaxInt}
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}

	for _, span := range s.literal {
		if span.Start < 0 || span.End < span.Start {
			return s, fmt.Errorf("a literal span is from %d to %d, expected 0 ≤ Start ≤ End", span.Start, span.End)
		}
	}
	s.literal = newSpanSet(s.literal)
	return s, nil
}

// A spanSet holds spans that are in order, disjoint and not empty.
type spanSet []Span

// newSpanSet sorts and merges spans in place.
func newSpanSet(spans []Span) spanSet {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	set := spans[:0]
	for _, span := range spans {
		last := len(set) - 1
		if last >= 0 && span.Start <= set[last].End {
			set[last].End = max(set[last].End, span.End)
		} else if span.Start < span.End {
			set = append(set, span)
		}
	}
	return set
}

func (s spanSet) overlaps(span Span) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].End > span.Start })
	return i < len(s) && s[i].Start < span.End
}
