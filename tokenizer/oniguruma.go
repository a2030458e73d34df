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
// regexp2's default of 100,000 would fail on a long word.
const maxBacktrackingSlots = 1 << 26

// maxPatternBytes bounds the time to translate, which is quadratic. Real patterns have some hundreds of bytes.
const maxPatternBytes = 1 << 16

// compileOniguruma compiles a pattern in Oniguruma's Ruby syntax, which Python's library uses. Package regexp2 has
// .NET's. What the two spell differently is rewritten, and what cannot be is an error.
func compileOniguruma(pattern string) (*regexp2.Regexp, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxPatternBytes)
	}

	t := translator{rest: pattern}
	for t.rest != "" {
		if err := t.next(); err != nil {
			return nil, err
		}
	}
	return regexp2.Compile(t.out, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(maxBacktrackingSlots))
}

type translator struct {
	rest, out string
	atom      int   // where in out the last thing that a quantifier can follow begins
	groups    []int // where each open group begins
}

// Outside a character class, Oniguruma's \w also has Latin-1's superscripts and fractions.
const (
	wordMembers  = `\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\p{Other_Alphabetic}`
	wordClass    = `[` + wordMembers + `²³¹¼½¾]`
	wordBoundary = `(?:(?<=` + wordClass + `)(?!` + wordClass + `)|(?<!` + wordClass + `)(?=` + wordClass + `))`
	hexMembers   = `0-9A-Fa-f`
)

// rewrites apply outside a character class. An empty one is not supported.
var rewrites = map[string]string{
	`\w`: wordClass,
	`\W`: `[^` + wordClass[1:],
	`\b`: wordBoundary,
	`\B`: `(?!` + wordBoundary + `)`,
	`\h`: `[` + hexMembers + `]`,
	`\H`: `[^` + hexMembers + `]`,
	`^`:  `(?:^(?!\z))`, // A newline at the very end starts no line.

	`\G`: "", `\K`: "", `\N`: "", `\O`: "", `\Q`: "", `\g`: "", `\y`: "", `\Y`: "",
}

// classRewrites apply within one.
var classRewrites = map[string]characterSet{
	`\w`: {members: wordMembers},
	`\W`: {expressions: []string{`[^` + wordMembers + `]`}},
	`\h`: {members: hexMembers},
	`\H`: {expressions: []string{`[^` + hexMembers + `]`}},
	`^`:  {members: `\^`},
	`]`:  {members: `\]`},
}

var (
	// lexeme is an escape with its argument, a POSIX bracket, an intersection or one character.
	lexeme   = regexp.MustCompile(`^(?s:\\[pPx]\{[^}]*\}|\\x[[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\.|\[:\^?[a-z]+:\]|&&|.)`)
	interval = regexp.MustCompile(`^\{(?:\d+,?\d*|,\d+)\}`)
	flags    = regexp.MustCompile(`^\(\?[imx-]+[:)]`)
)

// take consumes what an expression matches, which may be nothing.
func (t *translator) take(expression *regexp.Regexp) string {
	item := expression.FindString(t.rest)
	t.rest = t.rest[len(item):]
	return item
}

func (t *translator) next() error {
	if item := t.take(interval); item != "" {
		t.addInterval(item)
		return nil
	}
	t.atom = len(t.out)
	if item := t.take(flags); item != "" {
		return t.addFlags(item)
	}

	item := t.take(lexeme)
	translation, rewritten := rewrites[item]
	last := len(t.groups) - 1
	switch {
	case rewritten && translation == "", strings.HasPrefix(item, "[:"):
		return fmt.Errorf("%s is not supported", item)
	case rewritten:
		t.out += translation
		return nil
	case item == "[":
		set, err := t.class(0)
		t.out += set.expression()
		return err
	case item == "(":
		t.groups = append(t.groups, t.atom)
	case item == ")" && last >= 0:
		t.atom, t.groups = t.groups[last], t.groups[:last]
	}
	t.out += translateEscape(item)
	return nil
}

func translateEscape(item string) string {
	if name, negated := strings.CutPrefix(item, `\p{^`); negated {
		return `\P{` + name
	}
	if len(item) > 1 && item[0] == '\\' && item[1] >= utf8.RuneSelf {
		return item[1:] // regexp2 refuses a needless backslash before a letter.
	}
	return item
}

// addInterval handles {,n}, and the quantifiers in {n,m}+ and {n}?. They repeat the interval, where .NET's make it
// possessive or lazy.
func (t *translator) addInterval(item string) {
	t.out += strings.Replace(item, "{,", "{0,", 1)
	if strings.HasPrefix(t.rest, "+") || (strings.HasPrefix(t.rest, "?") && !strings.Contains(item, ",")) {
		t.out = t.out[:t.atom] + "(?:" + t.out[t.atom:] + ")"
	}
}

// addFlags renames m, which in Ruby lets a dot match a newline.
func (t *translator) addFlags(item string) error {
	if strings.HasSuffix(item, ":") {
		t.groups = append(t.groups, t.atom)
	} else if t.out != "" {
		// There it would also group the alternatives that follow it.
		return fmt.Errorf("%s is supported only at the start", item)
	}
	t.out += strings.ReplaceAll(item, "m", "s")
	return nil
}

// A characterSet is a union. .NET's classes cannot nest or intersect, so what they cannot say is kept as expressions
// that each match one character.
type characterSet struct {
	members     string // what goes between brackets
	expressions []string
}

func (s *characterSet) add(other characterSet) {
	s.members += other.members
	s.expressions = append(s.expressions, other.expressions...)
}

func (s characterSet) expression() string {
	alternatives := s.expressions
	if s.members != "" {
		alternatives = append(alternatives, "["+s.members+"]")
	}
	if len(alternatives) == 1 {
		return alternatives[0]
	}
	return "(?>" + strings.Join(alternatives, "|") + ")"
}

func (s characterSet) complement() characterSet {
	if len(s.expressions) == 0 {
		return characterSet{expressions: []string{"[^" + s.members + "]"}}
	}
	return characterSet{expressions: []string{"(?:(?!" + s.expression() + ")(?s:.))"}}
}

// maxClassDepth bounds the recursion. Real patterns nest once.
const maxClassDepth = 16

// class reads a character class after its opening bracket.
func (t *translator) class(depth int) (characterSet, error) {
	var set characterSet
	if depth > maxClassDepth {
		return set, errors.New("its character classes nest too deeply")
	}
	var negated bool
	t.rest, negated = strings.CutPrefix(t.rest, "^")

	lookaheads := "" // the operands of && so far
	for isFirst := true; ; isFirst = false {
		item := t.take(lexeme)
		if item == "]" && !isFirst {
			break
		}
		if item == "&&" {
			lookaheads += "(?=" + set.expression() + ")"
			set = characterSet{}
			continue
		}

		member, err := t.classMember(item, isFirst, depth)
		if err != nil {
			return set, err
		}
		set.add(member)
	}

	if lookaheads != "" {
		set = characterSet{expressions: []string{"(?:" + lookaheads + set.expression() + ")"}}
	}
	if negated {
		set = set.complement()
	}
	return set, nil
}

func (t *translator) classMember(item string, isFirst bool, depth int) (characterSet, error) {
	if set, ok := classRewrites[item]; ok {
		return set, nil
	}

	switch {
	case item == "":
		return characterSet{}, errors.New("a character class has no end")
	case strings.HasPrefix(item, "[:"):
		return characterSet{}, fmt.Errorf("%s is not supported", item)
	case item == "[":
		return t.class(depth + 1)
	case item == "-" && (isFirst || strings.HasPrefix(t.rest, "]")):
		return characterSet{members: `\-`}, nil // It must not make a range with the members of an outer class.
	}
	return characterSet{members: translateEscape(item)}, nil
}
