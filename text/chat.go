package text

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/pretrained"
)

// A Message is one turn of a conversation.
type Message struct {
	Role    string // "system", "user" or "assistant"
	Content string
}

// A Chat is a conversation with a [Generator], in the model's own chat template. It keeps its KV cache, so that a turn computes only
// what is new. It is for one goroutine at a time, and a generator can have many.
type Chat struct {
	// Messages is the conversation so far. Between replies it may be changed freely, as to give a system message or to drop old turns.
	Messages []Message
	Decoding Decoding

	generator *Generator
	sequence  *pretrained.Sequence // nil until a reply needs it
	isCut     bool
}

// NewChat starts a conversation, with any messages that it already has.
func (g *Generator) NewChat(messages ...Message) *Chat {
	return &Chat{Messages: slices.Clone(messages), generator: g}
}

// Reply yields the answer to the user's message piece by piece, as [Generator.Generate] does. It then adds both to Messages; if the
// caller leaves the loop, with the answer as far as it came. After an error Messages is as it was.
func (c *Chat) Reply(ctx context.Context, message string) iter.Seq2[string, error] {
	return pieces(func(emit func(string) bool) error {
		c.isCut = false
		messages := append(slices.Clip(c.Messages), Message{"user", message})
		tokens, err := c.generator.template.encode(c.generator.tokenizer, messages)
		if err != nil {
			return err
		}
		if c.sequence == nil {
			sequence, err := c.generator.decoder.NewSequence()
			if err != nil {
				return err
			}
			c.sequence = sequence
		}

		var answer strings.Builder
		isWanted := true
		c.isCut, err = c.generator.complete(ctx, completion{sequence: c.sequence, tokens: tokens, how: c.Decoding}, func(piece string) bool {
			if isWanted {
				answer.WriteString(piece)
				isWanted = emit(piece)
			}
			return isWanted
		})
		if err == nil {
			c.Messages = append(messages, Message{"assistant", answer.String()})
		}
		return err
	})
}

// Unfinished reports whether the last reply ended because it reached Decoding.MaxTokens.
func (c *Chat) Unfinished() bool { return c.isCut }

// Close releases the KV cache. A later reply makes it again.
func (c *Chat) Close() error {
	sequence := c.sequence
	if sequence == nil {
		return nil
	}
	c.sequence = nil
	return sequence.Close()
}
