package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// A postProcessor is what all of the file's post-processors come to.
type postProcessor struct {
	templates [2]template // for one text and for a pair
	trimmers  []offsetTrimmer
}

type template []templatePart

// A templatePart is one of the texts, or a token of the template's own.
type templatePart struct {
	text   int // 0, 1 or noText
	id     int
	typeID int
}

const noText = -1

type postProcessorConfig struct {
	Type           string                 `json:"type"`
	Members        []*postProcessorConfig `json:"processors"`
	TrimOffsets    *bool                  `json:"trim_offsets"`
	AddPrefixSpace *bool                  `json:"add_prefix_space"`
	Start          *namedID               `json:"cls"`
	Separator      *namedID               `json:"sep"`
	Single         []templatePartConfig   `json:"single"`
	Pair           []templatePartConfig   `json:"pair"`
	SpecialTokens  map[string]struct {
		IDs []int32 `json:"ids"`
	} `json:"special_tokens"`
}

type templatePartConfig struct {
	Sequence, SpecialToken *struct {
		Name   string `json:"id"`
		TypeID uint16 `json:"type_id"`
	}
}

// A namedID is the id of a list such as ["[CLS]", 101].
type namedID int32

func (id *namedID) UnmarshalJSON(data []byte) error {
	var fields [2]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	return json.Unmarshal(fields[1], (*int32)(id))
}

func (c *postProcessorConfig) build() (postProcessor, error) {
	var p postProcessor
	if err := p.add(c); err != nil {
		return p, err
	}
	if p.templates[0] == nil {
		p.templates = [2]template{{{text: 0}}, {{text: 0}, {text: 1, typeID: 1}}}
	}

	for _, part := range append(p.templates[0], p.templates[1]...) {
		if part.id < 0 {
			return p, fmt.Errorf("a special token has the id %d", part.id)
		}
	}
	return p, nil
}

func (p *postProcessor) add(c *postProcessorConfig) error {
	if c == nil {
		return nil
	}

	switch c.Type {
	case "Sequence":
		for _, member := range c.Members {
			if err := p.add(member); err != nil {
				return err
			}
		}
		return nil
	case "ByteLevel":
		p.addTrimmer(c)
		return nil
	case "RobertaProcessing":
		p.addTrimmer(c)
		return p.setTemplates(c, c.bertTemplates)
	case "BertProcessing":
		return p.setTemplates(c, c.bertTemplates)
	case "TemplateProcessing":
		return p.setTemplates(c, c.spelledTemplates)
	}
	return unknownType(c.Type)
}

func (p *postProcessor) addTrimmer(c *postProcessorConfig) {
	if valueOr(c.TrimOffsets, true) {
		p.trimmers = append(p.trimmers, offsetTrimmer{valueOr(c.AddPrefixSpace, true)})
	}
}

func (p *postProcessor) setTemplates(c *postProcessorConfig, build func() ([2]template, error)) error {
	if p.templates[0] != nil {
		return fmt.Errorf("%s after another template is not supported", c.Type)
	}
	templates, err := build()
	if err != nil {
		return fmt.Errorf("%s: %w", c.Type, err)
	}
	p.templates = templates
	return nil
}

// bertTemplates returns BERT's templates, or RoBERTa's, which have two separators between a pair and only one type.
func (c *postProcessorConfig) bertTemplates() ([2]template, error) {
	if c.Start == nil || c.Separator == nil {
		return [2]template{}, errors.New(`expected both "cls" and "sep"`)
	}
	start := templatePart{text: noText, id: int(*c.Start)}
	separator := templatePart{text: noText, id: int(*c.Separator)}

	single := template{start, {text: 0}, separator}
	if c.Type == "RobertaProcessing" {
		return [2]template{single, {start, {text: 0}, separator, separator, {text: 1}, separator}}, nil
	}
	last := templatePart{text: noText, id: separator.id, typeID: 1}
	return [2]template{single, {start, {text: 0}, separator, {text: 1, typeID: 1}, last}}, nil
}

func (c *postProcessorConfig) spelledTemplates() (templates [2]template, err error) {
	if templates[0], err = c.readTemplate(c.Single, false); err != nil {
		return templates, fmt.Errorf("single: %w", err)
	}
	if templates[1], err = c.readTemplate(c.Pair, true); err != nil {
		return templates, fmt.Errorf("pair: %w", err)
	}
	return templates, nil
}

func (c *postProcessorConfig) readTemplate(parts []templatePartConfig, isPair bool) (template, error) {
	if parts == nil {
		return nil, errors.New("the field is missing")
	}

	t := template{}
	for i, part := range parts {
		switch text, token := part.Sequence, part.SpecialToken; {
		case text != nil && text.Name == "A":
			t = append(t, templatePart{text: 0, typeID: int(text.TypeID)})
		case text != nil && text.Name == "B" && isPair:
			t = append(t, templatePart{text: 1, typeID: int(text.TypeID)})
		case token != nil:
			special, ok := c.SpecialTokens[token.Name]
			if !ok {
				return nil, fmt.Errorf("%q is not among special_tokens", token.Name)
			}
			for _, id := range special.IDs {
				t = append(t, templatePart{noText, int(id), int(token.TypeID)})
			}
		default:
			return nil, fmt.Errorf("part %d is neither a special token nor one of the texts", i)
		}
	}
	return t, nil
}

// fill truncates the texts' tokens, and puts them in the template.
func (t template) fill(texts [2][]token, s settings) (Encoding, error) {
	own := 0
	for _, part := range t {
		if part.text == noText && !s.bare {
			own++
		}
	}
	if s.limit < own {
		return Encoding{}, fmt.Errorf("cannot truncate to %d tokens: the template alone has %d", s.limit, own)
	}
	first, second := longestFirst(len(texts[0]), len(texts[1]), s.limit-own)
	texts[0], texts[1] = texts[0][:first], texts[1][:second]

	size := own + first + second
	out := Encoding{IDs: make([]int, 0, size), TypeIDs: make([]int, 0, size), Offsets: make([]Span, 0, size)}
	for _, part := range t {
		if part.text != noText {
			for _, token := range texts[part.text] {
				out.add(token, part.typeID)
			}
		} else if !s.bare {
			out.add(token{id: part.id}, part.typeID)
		}
	}
	return out, nil
}

func (e *Encoding) add(t token, typeID int) {
	e.IDs = append(e.IDs, t.id)
	e.TypeIDs = append(e.TypeIDs, typeID)
	e.Offsets = append(e.Offsets, t.span)
}

// longestFirst returns how many tokens each of two texts keeps. The shorter keeps up to half of the limit, rounded down,
// and the longer has the rest. Of two equal texts the second counts as the longer.
func longestFirst(first, second, limit int) (int, int) {
	if first+second <= limit {
		return first, second
	}
	shorter := min(first, second, limit/2)
	if first > second {
		return limit - shorter, shorter
	}
	return shorter, limit - shorter
}

// An offsetTrimmer takes the spaces at the ends of a byte-level token out of its offsets.
type offsetTrimmer struct {
	addsPrefixSpace bool // so one space before the first token is not in the text
}

// trim moves the ends of a span by characters of the text, since Python's offsets count characters.
func (t offsetTrimmer) trim(text string, span Span, spelling string, isFirst bool) Span {
	leading, trailing := countEndSpaces(spelling)
	if leading == 1 && t.addsPrefixSpace && (isFirst || span.Start == 0) {
		leading = 0
	}
	for ; leading > 0 && span.Start < span.End; leading-- {
		_, size := utf8.DecodeRuneInString(text[span.Start:])
		span.Start += size
	}

	end := span.End
	for range trailing {
		if end == 0 {
			return span // Python leaves an end that it cannot move all the way.
		}
		_, size := utf8.DecodeLastRuneInString(text[:end])
		end -= size
	}
	return Span{span.Start, max(span.Start, end)}
}

func countEndSpaces(spelling string) (leading, trailing int) {
	atStart := true
	for _, r := range spelling {
		if r != alphabetSpace && !unicode.IsSpace(r) {
			atStart, trailing = false, 0
			continue
		}
		trailing++
		if atStart {
			leading++
		}
	}
	return leading, trailing
}
