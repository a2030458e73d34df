package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// maxBacktrackingSlots bounds a match's memory at 512 MB. A loop over a group takes a few slots for each turn, so
// regexp2's default would fail on a word of some 20,000 characters.
const maxBacktrackingSlots = 1 << 26

// compileOniguruma compiles a pattern in Oniguruma's Ruby syntax, which Python's library uses. Package regexp2 has
// .NET's. What the two spell differently is rewritten, and what cannot be is an error.
func compileOniguruma(pattern string) (*regexp2.Regexp, error) {
	t := translator{rest: pattern}
	for t.rest != "" {
		if err := t.next(); err != nil {
			return nil, err
		}
	}
	return regexp2.Compile(t.out.String(), regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(maxBacktrackingSlots))
}

type translator struct {
	rest   string
	out    strings.Builder
	depth  int // of character classes
	atom   int // where in out the last thing that a quantifier can follow begins
	groups []int
}

// The members of \w. Outside a character class Oniguruma adds Latin-1's superscripts and fractions.
const (
	wordMembers      = `\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\p{Other_Alphabetic}`
	plainWordMembers = wordMembers + `²³¹¼½¾`

	wordClass       = `[` + plainWordMembers + `]`
	wordBoundary    = `(?:(?<=` + wordClass + `)(?!` + wordClass + `)|(?<!` + wordClass + `)(?=` + wordClass + `))`
	nonWordBoundary = `(?!` + wordBoundary + `)`
)

// rewrites gives the translation outside a character class and inside one. An empty one is not supported.
var rewrites = map[string]struct{ outside, inside string }{
	`\w`: {wordClass, wordMembers},
	`\W`: {`[^` + plainWordMembers + `]`, `\W`},
	`\b`: {wordBoundary, `\b`},
	`\B`: {nonWordBoundary, ``},
	`\h`: {`[0-9A-Fa-f]`, `0-9A-Fa-f`},
	`\H`: {`[^0-9A-Fa-f]`, ``},
	`^`:  {`(?:^(?!\z))`, `\^`}, // A newline at the very end starts no line.
	`\G`: {}, `\K`: {}, `\N`: {}, `\O`: {}, `\Q`: {}, `\g`: {}, `\y`: {}, `\Y`: {},
}

var (
	// lexeme is an escape with its braces, a POSIX bracket, an intersection or one character.
	lexeme   = regexp.MustCompile(`^(?s:\\[pPx]\{[^}]*\}|\\x[[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\.|\[:\^?[a-z]+:\]|&&|.)`)
	interval = regexp.MustCompile(`^\{(?:\d+,?\d*|,\d+)\}`)
	flags    = regexp.MustCompile(`^\(\?[imx-]+[:)]`)
)

func (t *translator) next() error {
	if t.depth == 0 && (t.translateInterval() || t.translateFlags()) {
		return nil
	}
	item := lexeme.FindString(t.rest)
	t.rest = t.rest[len(item):]
	if t.depth == 0 {
		t.noteAtom(item)
	}

	if rewrite, ok := rewrites[item]; ok {
		translation := rewrite.outside
		if t.depth > 0 {
			translation = rewrite.inside
		}
		if translation == "" {
			return fmt.Errorf("%s is not supported there", item)
		}
		t.out.WriteString(translation)
		return nil
	}

	switch {
	case strings.HasPrefix(item, "[:"), item == "&&" && t.depth > 0:
		return fmt.Errorf("%s in a character class is not supported", item)
	case item == "[":
		return t.openClass()
	case item == "]" && t.depth > 0:
		t.depth--
		if t.depth == 0 {
			t.out.WriteString(item)
		}
	case strings.HasPrefix(item, `\p{^`):
		t.out.WriteString(`\P{` + item[len(`\p{^`):])
	default:
		t.writeItem(item)
	}
	return nil
}

// writeItem drops the backslash before a character that is not ASCII, which regexp2 would refuse.
func (t *translator) writeItem(item string) {
	if len(item) > 1 && item[0] == '\\' && item[1] >= utf8.RuneSelf {
		item = item[1:]
	}
	t.out.WriteString(item)
}

func (t *translator) noteAtom(item string) {
	t.atom = t.out.Len()
	last := len(t.groups) - 1
	if item == "(" {
		t.groups = append(t.groups, t.atom)
	} else if item == ")" && last >= 0 {
		t.atom, t.groups = t.groups[last], t.groups[:last]
	}
}

// openClass flattens a class within a class, as in BLOOM's pattern, into their union.
func (t *translator) openClass() error {
	var negated bool
	t.rest, negated = strings.CutPrefix(t.rest, "^")
	t.depth++
	switch {
	case t.depth > 1 && negated:
		return errors.New("a negated class within a class is not supported")
	case negated:
		t.out.WriteString("[^")
	case t.depth == 1:
		t.out.WriteString("[")
	}

	if rest, ok := strings.CutPrefix(t.rest, "]"); ok {
		t.rest = rest
		t.out.WriteString(`\]`)
	}
	return nil
}

// translateInterval handles {,n}, and the quantifiers in {n,m}+ and {n}?, which repeat the interval where .NET's make it
// possessive or lazy.
func (t *translator) translateInterval() bool {
	item := interval.FindString(t.rest)
	if item == "" {
		return false
	}
	t.rest = t.rest[len(item):]
	t.out.WriteString(strings.Replace(item, "{,", "{0,", 1))

	if strings.HasPrefix(t.rest, "+") || (strings.HasPrefix(t.rest, "?") && !strings.Contains(item, ",")) {
		written := t.out.String()
		t.out.Reset()
		t.out.WriteString(written[:t.atom] + "(?:" + written[t.atom:] + ")")
	}
	return true
}

// translateFlags renames m, which in Ruby lets a dot match a newline.
func (t *translator) translateFlags() bool {
	item := flags.FindString(t.rest)
	if item == "" {
		return false
	}
	t.rest = t.rest[len(item):]
	if strings.HasSuffix(item, ":") {
		t.noteAtom("(")
	}
	t.out.WriteString(strings.ReplaceAll(item, "m", "s"))
	return true
}
