package text

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"

	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

// A template is a model's chat template. It is compiled when it is used, so that a fault in it does not keep a model from Generate.
type template struct {
	source string
	tokens map[string]string // the variables that name special tokens, such as eos_token
}

// readTemplate looks where transformers does.
func readTemplate(folder pretrained.Folder) (template, error) {
	t := template{tokens: map[string]string{}}
	var fields map[string]json.RawMessage
	// The fields of the second file replace those of the first.
	for _, name := range []string{"special_tokens_map.json", "tokenizer_config.json"} {
		if err := folder.ReadOptional(name, &fields); err != nil {
			return t, err
		}
	}
	for name, field := range fields {
		var token struct{ Content string }
		if strings.HasSuffix(name, "_token") && (json.Unmarshal(field, &token.Content) == nil || json.Unmarshal(field, &token) == nil) {
			t.tokens[name] = token.Content
		}
	}

	source, err := folder.ReadText("chat_template.jinja")
	t.source = string(source)
	if errors.Is(err, fs.ErrNotExist) {
		t.source, err = defaultTemplate(fields["chat_template"]), nil
	}
	// As Jinja does, this takes any system's line ends, and drops that of the last line.
	t.source = strings.TrimSuffix(strings.ReplaceAll(t.source, "\r\n", "\n"), "\n")
	return t, err
}

// defaultTemplate takes one template, or a list of named ones.
func defaultTemplate(field json.RawMessage) (source string) {
	var named []struct{ Name, Template string }
	if json.Unmarshal(field, &source) != nil && json.Unmarshal(field, &named) == nil {
		for _, t := range named {
			if t.Name == "default" {
				return t.Template
			}
		}
	}
	return source
}

// encode returns the tokens that ask for the assistant's next message.
//
// Only the template's own text may spell special tokens. To tell it from the messages, whatever it does with them, a mark goes inside
// each special token that a message spells. The marks are taken out of the result, and say where the tokenizer must read plain text.
func (t template) encode(words *tokenizer.Tokenizer, messages []Message) ([]int, error) {
	mark := unusedMark(t.source, messages)
	var marked []any
	for i, m := range messages {
		role, roleErr := markSpecialTokens(words, m.Role, mark)
		content, contentErr := markSpecialTokens(words, m.Content, mark)
		if err := errors.Join(roleErr, contentErr); err != nil {
			return nil, fmt.Errorf("message %d of %d: %w", i+1, len(messages), err)
		}
		marked = append(marked, map[string]any{"role": role, "content": content})
	}
	rendered, err := t.render(marked)
	if err != nil {
		return nil, err
	}

	parts := strings.Split(rendered, mark)
	var literal []tokenizer.Span
	at := 0
	for _, part := range parts[:len(parts)-1] {
		at += len(part)
		literal = append(literal, tokenizer.Span{Start: max(at-1, 0), End: at})
	}
	options := []tokenizer.Option{tokenizer.Bare()}
	if literal != nil {
		options = append(options, tokenizer.Literal(literal...))
	}
	encoding, err := words.Encode(strings.Join(parts, ""), options...)
	return encoding.IDs, err
}

// unusedMark returns a string of private-use characters that no text has, and that cannot overlap itself.
func unusedMark(source string, messages []Message) string {
	const start, filler = "\uf8f0", "\uf8f1"
	texts := []string{source}
	for _, m := range messages {
		texts = append(texts, m.Role, m.Content)
	}
	all := strings.Join(texts, "")

	length := 1
	for strings.Contains(all, start+strings.Repeat(filler, length)) {
		length *= 2
	}
	return start + strings.Repeat(filler, length)
}

// markSpecialTokens puts a mark after the first character of each, not counting the spaces that a token may take with it.
func markSpecialTokens(words *tokenizer.Tokenizer, text, mark string) (string, error) {
	encoding, err := words.Encode(text, tokenizer.Bare())
	if err != nil {
		return "", err
	}
	var marked strings.Builder
	done := 0
	for i, id := range encoding.IDs {
		span := encoding.Offsets[i]
		if !words.Special(id) || span.Start < done {
			continue
		}
		spelling := strings.TrimLeftFunc(text[span.Start:span.End], unicode.IsSpace)
		_, size := utf8.DecodeRuneInString(spelling)
		at := span.End - len(spelling) + size
		marked.WriteString(text[done:at] + mark)
		done = at
	}
	return marked.String() + text[done:], nil
}

func (t template) render(messages []any) (text string, err error) {
	if t.source == "" {
		return "", errors.New("the model has no chat template, and so can only continue a text; choose a model that was tuned for chat")
	}
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
		if err != nil {
			err = fmt.Errorf("the model's chat template: %w", err)
		}
	}()

	compiled, err := jinja.Compile(t.source)
	if err != nil {
		return "", err
	}
	variables := map[string]any{"messages": messages, "add_generation_prompt": true, "tools": nil, "documents": nil}
	for name, token := range t.tokens {
		variables[name] = token
	}
	return compiled.Render(variables)
}
