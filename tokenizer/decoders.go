package tokenizer

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A stage is one of the file's decoders. Python's map a list of tokens to another list. A stage takes the tokens one at
// a time, and passes on each result as soon as no later token can change it. It embeds the next stage.
type stage interface {
	push(token string)
	end() // there are no more tokens
	fail(err error)
}

type newStage func(next stage) stage

type decoderConfig struct {
	metaspaceConfig
	Type          string           `json:"type"`
	Members       []*decoderConfig `json:"decoders"`
	Prefix        *string          `json:"prefix"`
	Suffix        *string          `json:"suffix"`
	Cleanup       *bool            `json:"cleanup"`
	Pattern       patternConfig    `json:"pattern"`
	Content       string           `json:"content"`
	Start         uint             `json:"start"`
	Stop          uint             `json:"stop"`
	PadToken      *string          `json:"pad_token"`
	WordDelimiter *string          `json:"word_delimiter_token"`
}

func (c *decoderConfig) build() ([]newStage, error) {
	if c == nil {
		return []newStage{eachToken(separateWithSpaces)}, nil
	}
	chain := decoderChain{growth: 1}
	if err := chain.add(c); err != nil {
		return nil, err
	}
	if chain.growth > maxDecoderGrowth {
		return nil, fmt.Errorf("its steps could make a text over %d times as long", maxDecoderGrowth)
	}
	return chain.stages, nil
}

// maxDecoderGrowth refuses a file whose steps each multiply the text, before it exhausts memory. Real files stay below 100.
const maxDecoderGrowth = 1 << 16

type decoderChain struct {
	stages []newStage
	growth float64 // the most by which the stages multiply a text's length
	// fused says that a decoder has joined all tokens into one, so that what a stage is pushed are parts of that one.
	fused bool
}

func (chain *decoderChain) add(c *decoderConfig) error {
	if c == nil {
		return nil
	}

	var err error
	switch c.Type {
	case "Sequence":
		for _, member := range c.Members {
			if err := chain.add(member); err != nil {
				return err
			}
		}
	case "Fuse":
		chain.fused = true
	case "ByteLevel":
		chain.addForTokens(func(next stage) stage { return &byteLevelStage{stage: next} })
		chain.fused = true
	case "ByteFallback":
		chain.addForTokens(func(next stage) stage { return &byteFallbackStage{stage: next} })
	case "WordPiece":
		chain.addForTokens(eachToken(c.wordPiece()))
	case "BPEDecoder":
		suffix := valueOr(c.Suffix, "</w>")
		chain.countReplacement(suffix, " ")
		chain.addForTokens(func(next stage) stage { return &suffixStage{stage: next, suffix: suffix} })
	case "CTC":
		chain.countReplacement(valueOr(c.WordDelimiter, "|"), " ")
		chain.addForTokens(func(next stage) stage { return &ctcStage{stage: next, config: c} })
	case "Metaspace":
		err = chain.addMetaspace(c)
	case "Replace":
		err = chain.addReplace(c)
	case "Strip":
		err = chain.addStrip(c)
	default:
		return unknownType(c.Type)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.Type, err)
	}
	return nil
}

// countReplacement counts the growth from replacing a string. An empty one matches between any two characters.
func (chain *decoderChain) countReplacement(old, content string) {
	if old == "" {
		chain.growth *= float64(1 + len(content))
	} else {
		chain.growth *= max(1, float64(len(content))/float64(len(old)))
	}
}

// addForTokens adds a stage that needs whole tokens. After fusing, it gets its one token only at the end.
func (chain *decoderChain) addForTokens(s newStage) {
	if chain.fused {
		chain.stages = append(chain.stages, func(next stage) stage { return &gatherStage{stage: next} })
	}
	chain.stages = append(chain.stages, s)
	chain.fused = false
}

func (chain *decoderChain) addMetaspace(c *decoderConfig) error {
	scheme, err := c.scheme()
	fused := chain.fused
	chain.stages = append(chain.stages, eachToken(func(token string, isFirst bool) string {
		if (isFirst || fused) && scheme != "never" {
			return strings.ReplaceAll(token, c.Replacement, "")
		}
		return strings.ReplaceAll(token, c.Replacement, " ")
	}))
	return err
}

func (chain *decoderChain) addReplace(c *decoderConfig) error {
	old := valueOr(c.Pattern.String, "")
	chain.countReplacement(old, c.Content)

	// One character cannot straddle two parts of a fused token.
	if utf8.RuneCountInString(old) == 1 {
		replace := func(token string, _ bool) string { return strings.ReplaceAll(token, old, c.Content) }
		chain.stages = append(chain.stages, eachToken(replace))
		return nil
	}

	find, err := c.Pattern.build()
	chain.addForTokens(func(next stage) stage { return &replaceStage{stage: next, pattern: find, content: c.Content} })
	return err
}

func (chain *decoderChain) addStrip(c *decoderConfig) error {
	_, err := oneCharacter("content", c.Content)
	if chain.fused {
		chain.stages = append(chain.stages, func(next stage) stage {
			return &fusedStripStage{stage: next, content: c.Content, leading: c.Start, trailing: c.Stop}
		})
		return err
	}

	chain.stages = append(chain.stages, eachToken(func(token string, _ bool) string {
		token, _ = cutRepeats(token, c.Content, c.Start, strings.CutPrefix)
		token, _ = cutRepeats(token, c.Content, c.Stop, strings.CutSuffix)
		return token
	}))
	return err
}

// cutRepeats cuts an affix up to so many times, and says how many it did.
func cutRepeats(text, affix string, most uint, cut func(text, affix string) (string, bool)) (string, uint) {
	for count := range most {
		rest, found := cut(text, affix)
		if !found {
			return text, count
		}
		text = rest
	}
	return text, most
}

// A mapStage changes each token by itself.
type mapStage struct {
	stage
	change  func(token string, isFirst bool) string
	started bool
}

func eachToken(change func(token string, isFirst bool) string) newStage {
	return func(next stage) stage { return &mapStage{stage: next, change: change} }
}

func (s *mapStage) push(token string) {
	s.stage.push(s.change(token, !s.started))
	s.started = true
}

func separateWithSpaces(token string, isFirst bool) string {
	if isFirst {
		return token
	}
	return " " + token
}

func (c *decoderConfig) wordPiece() func(token string, isFirst bool) string {
	prefix, clean := valueOr(c.Prefix, "##"), valueOr(c.Cleanup, true)
	return func(token string, isFirst bool) string {
		if rest, continues := strings.CutPrefix(token, prefix); continues && !isFirst {
			token = rest
		} else {
			token = separateWithSpaces(token, isFirst)
		}
		if clean {
			return cleanUp(token)
		}
		return token
	}
}

// cleanups undo the spaces that splitting puts into English. They apply in order.
var cleanups = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"}, {" 'm", "'m"},
	{" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func cleanUp(token string) string {
	for _, cleanup := range cleanups {
		token = strings.ReplaceAll(token, cleanup[0], cleanup[1])
	}
	return token
}

// A gatherStage joins everything into one token.
type gatherStage struct {
	stage
	text strings.Builder
}

func (s *gatherStage) push(part string) { s.text.WriteString(part) }

func (s *gatherStage) end() {
	s.stage.push(s.text.String())
	s.stage.end()
}

type replaceStage struct {
	stage
	pattern matcher
	content string
	state   matcherState
}

func (s *replaceStage) push(token string) {
	matches, err := s.state.find(s.pattern, []byte(token))
	if err != nil {
		s.fail(err)
	}

	var out strings.Builder
	at := 0
	for _, match := range matches {
		out.WriteString(token[at:match.Start])
		out.WriteString(s.content)
		at = match.End
	}
	s.stage.push(out.String() + token[at:])
}

// A fusedStripStage strips a character from the two ends of the whole text.
type fusedStripStage struct {
	stage
	content           string
	leading, trailing uint // how many may still be stripped
	held              uint // how many ended the text so far
}

func (s *fusedStripStage) push(part string) {
	part, count := cutRepeats(part, s.content, s.leading, strings.CutPrefix)
	s.leading -= count
	if part == "" {
		return
	}
	s.leading = 0

	part, count = cutRepeats(part, s.content, s.trailing, strings.CutSuffix)
	released := s.held
	if part == "" {
		released -= min(s.held, s.trailing-count)
	}
	s.held += count - released
	s.stage.push(strings.Repeat(s.content, int(released)) + part)
}

// A byteLevelStage turns GPT-2's alphabet into bytes, and holds those of an incomplete character.
type byteLevelStage struct {
	stage
	pending []byte
}

func (s *byteLevelStage) push(token string) {
	s.pending = appendFromAlphabet(s.pending, token)
	if utf8.Valid(s.pending) {
		s.stage.push(string(s.pending))
		s.pending = s.pending[:0]
		return
	}

	var out strings.Builder
	rest := s.pending
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			// One U+FFFD stands for all of a character that breaks off: Unicode's substitution of maximal subparts.
			for size < len(rest) && !utf8.FullRune(rest[:size+1]) {
				size++
			}
		}
		out.WriteRune(r)
		rest = rest[size:]
	}
	s.pending = append(s.pending[:0], rest...)
	s.stage.push(out.String())
}

func (s *byteLevelStage) end() {
	if len(s.pending) > 0 {
		s.stage.push(string(utf8.RuneError))
	}
	s.stage.end()
}

// A byteFallbackStage turns a run of tokens such as <0xE2> into text. If any of the run is not UTF-8, each of its bytes
// becomes U+FFFD, so nothing is certain before the run ends.
type byteFallbackStage struct {
	stage
	run []byte
}

func (s *byteFallbackStage) push(token string) {
	if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && strings.HasSuffix(token, ">") {
		if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
			s.run = append(s.run, byte(b))
			return
		}
	}
	s.endRun()
	s.stage.push(token)
}

func (s *byteFallbackStage) endRun() {
	if !utf8.Valid(s.run) {
		for range s.run {
			s.stage.push(string(utf8.RuneError))
		}
	} else if len(s.run) > 0 {
		s.stage.push(string(s.run))
	}
	s.run = s.run[:0]
}

func (s *byteFallbackStage) end() {
	s.endRun()
	s.stage.end()
}

// A suffixStage turns the suffix that ends a word into a space, except in the last token.
type suffixStage struct {
	stage
	suffix  string
	held    string
	holding bool
}

func (s *suffixStage) push(token string) {
	s.release(" ")
	s.held = token
	s.holding = strings.Contains(token, s.suffix)
	if !s.holding {
		s.stage.push(token)
	}
}

func (s *suffixStage) release(replacement string) {
	if s.holding {
		s.stage.push(strings.ReplaceAll(s.held, s.suffix, replacement))
	}
}

func (s *suffixStage) end() {
	s.release("")
	s.stage.end()
}

// A ctcStage drops repeats and blanks, as connectionist temporal classification needs.
type ctcStage struct {
	stage
	config   *decoderConfig
	previous string
	started  bool
}

func (s *ctcStage) push(token string) {
	if s.started && token == s.previous {
		return
	}
	s.previous, s.started = token, true

	token = strings.ReplaceAll(token, valueOr(s.config.PadToken, "<pad>"), "")
	if valueOr(s.config.Cleanup, true) {
		token = strings.ReplaceAll(cleanUp(token), valueOr(s.config.WordDelimiter, "|"), " ")
	}
	if token != "" {
		s.stage.push(token)
	}
}
