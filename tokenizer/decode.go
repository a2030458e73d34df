package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

// Decode returns the text of some ids, special tokens included. Bytes that make no character become U+FFFD. An id
// outside the vocabulary is an error.
func (t *Tokenizer) Decode(ids []int) (string, error) {
	if !t.loaded() {
		return "", errNotLoaded
	}
	d := t.NewDecoder()
	for _, id := range ids {
		if err := d.push(id); err != nil {
			return "", err
		}
	}
	d.first.end()
	return d.output.take(), d.output.err
}

// A Decoder decodes ids one at a time. Its pieces, joined, are what [Tokenizer.Decode] returns for all the ids. It is
// for one goroutine at a time.
type Decoder struct {
	t      *Tokenizer
	first  stage
	output output
}

// NewDecoder returns a Decoder at the start of a text.
func (t *Tokenizer) NewDecoder() *Decoder {
	if !t.loaded() {
		return new(Decoder)
	}
	d := &Decoder{t: t}
	d.restart()
	return d
}

func (d *Decoder) restart() {
	d.output = output{}
	d.first = &d.output
	for _, newStage := range slices.Backward(d.t.decoders) {
		d.first = newStage(d.first)
	}
}

// Add returns the text that an id adds, in amortised constant time. It never splits a character, and holds back text
// that a later id could change, so the result may be empty. An id outside the vocabulary is an error, and changes
// nothing.
func (d *Decoder) Add(id int) (string, error) {
	if d == nil || d.t == nil {
		return "", errors.New("tokenizer: the Decoder did not come from NewDecoder of a loaded Tokenizer")
	}
	if err := d.push(id); err != nil {
		return "", err
	}
	return d.output.take(), nil
}

// Flush ends the text, and returns what was held back. The next id starts a new text.
func (d *Decoder) Flush() string {
	if d == nil || d.t == nil {
		return ""
	}
	d.first.end()
	text := d.output.take()
	d.restart()
	return text
}

func (d *Decoder) push(id int) error {
	token, ok := d.t.vocabulary.token(id)
	if added := d.t.added.tokens[id]; added != nil {
		token, ok = added.pattern, true
	}
	if !ok {
		return fmt.Errorf("tokenizer: the id %d is not in the vocabulary", id)
	}
	d.first.push(token)
	return d.output.err
}

// output is the last stage.
type output struct {
	text []byte
	err  error
}

func (o *output) push(token string) { o.text = append(o.text, token...) }
func (o *output) end()              {}
func (o *output) fail(err error)    { o.err = fmt.Errorf("tokenizer: %w", err) }

func (o *output) take() string {
	text := string(o.text)
	o.text = o.text[:0]
	return text
}
