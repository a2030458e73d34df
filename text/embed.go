package text

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

// sentenceEmbedding is the output of a graph that was exported together with its pooling.
const sentenceEmbedding = "sentence_embedding"

// An Embedder turns texts into vectors, which lie close together for texts of similar meaning.
type Embedder struct {
	encoder *encoder
	recipe
}

// NewEmbedder loads an embedding model. Pooling, normalising, the default prompt and the greatest length are those in the files of
// sentence-transformers. Without such files, a vector is the mean over the tokens, with length 1.
func NewEmbedder(files fs.FS, options ...anylane.Option) (*Embedder, error) {
	e, err := openEncoder(files)
	if err != nil {
		return nil, err
	}
	r, err := readRecipe(e.folder)
	if err != nil {
		return nil, err
	}
	if r.maxTokens > 0 {
		e.maxTokens = r.maxTokens
	}
	if err := e.load(options, sentenceEmbedding, "last_hidden_state", "token_embeddings"); err != nil {
		return nil, err
	}

	switch rank := len(e.output.Shape); {
	case e.output.Name == pretrained.Logits || rank != 2 && rank != 3:
		return nil, e.refuse("gives %s %v, expected a vector for each text or token; export it with --task feature-extraction",
			e.output.Name, e.output)
	case rank == 2:
		r.poolings = nil
		r.normalise = r.normalise && (r.isStated || e.output.Name != sentenceEmbedding)
	case r.unknownModule != "":
		return nil, e.refuse("leaves out the model's module %s; export it with --library sentence_transformers", r.unknownModule)
	}
	return &Embedder{e, r}, nil
}

// Embed returns a vector for each text, in order. It runs texts of about the same length together, so give it many at once.
func (e *Embedder) Embed(ctx context.Context, texts []string, options ...Option) ([][]float32, error) {
	encodings, err := e.encoder.tokenize(ctx, texts, e.encode, options)
	if err != nil {
		return nil, err
	}

	vectors := make([][]float32, len(texts))
	err = e.encoder.run(ctx, encodings, func(i int, values []float32) { vectors[i] = e.pool(values, len(encodings[i].IDs)) })
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

func (e *Embedder) encode(text string, options ...tokenizer.Option) (tokenizer.Encoding, error) {
	text = e.prompt + text
	if e.lowerCase {
		text = strings.ToLower(text)
	}
	return e.encoder.tokenizer.Encode(text, options...)
}

func (e *Embedder) pool(values []float32, tokens int) (vector []float32) {
	if e.poolings == nil {
		vector = slices.Clone(values)
	}
	for _, pool := range e.poolings {
		vector = append(vector, pool(values, len(values)/tokens)...)
	}
	if e.normalise {
		normalise(vector)
	}
	return vector
}

// Model returns the graph that runs, as for its Device and Reason. It belongs to the embedder.
func (e *Embedder) Model() *anylane.Model { return e.encoder.model }

// Close releases the model.
func (e *Embedder) Close() error { return e.encoder.model.Close() }
