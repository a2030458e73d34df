package text

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tokenizer"
)

// A Reranker is a cross-encoder: it reads a query together with each text, and scores how well the text answers it.
type Reranker struct{ encoder *encoder }

// A Match is the score of one of the texts that were ranked.
type Match struct {
	Index int     // among the texts
	Score float32 // the model's logit; of two classes, that of the second less that of the first
}

// NewReranker loads a model that classifies a pair of texts with one logit or two.
func NewReranker(files fs.FS, options ...anylane.Option) (*Reranker, error) {
	e, err := loadSequenceClassifier(files, options)
	if err != nil {
		return nil, err
	}
	if classes := max(e.output.Shape[1], len(e.config.Labels)); classes > 2 {
		return nil, e.refuse("scores %d classes, expected a reranker's one or two", classes)
	}
	return &Reranker{e}, nil
}

// Rerank returns a match for each text, the best first.
func (r *Reranker) Rerank(ctx context.Context, query string, texts []string, options ...Option) ([]Match, error) {
	encode := func(text string, options ...tokenizer.Option) (tokenizer.Encoding, error) {
		return r.encoder.tokenizer.EncodePair(query, text, options...)
	}
	encodings, err := r.encoder.tokenize(ctx, texts, encode, options)
	if err != nil {
		return nil, err
	}

	matches := make([]Match, len(texts))
	err = r.encoder.run(ctx, encodings, func(i int, logits []float32) {
		matches[i] = Match{i, logits[0]}
		if len(logits) > 1 {
			matches[i].Score = logits[1] - logits[0]
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	return matches, nil
}

// Model returns the graph that runs, as for its Device and Reason. It belongs to the reranker.
func (r *Reranker) Model() *anylane.Model { return r.encoder.model }

// Close releases the model.
func (r *Reranker) Close() error { return r.encoder.model.Close() }
