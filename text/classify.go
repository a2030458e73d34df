package text

import (
	"cmp"
	"context"
	"io/fs"
	"math"
	"slices"
	"strconv"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/pretrained"
)

// A Classifier scores a text's classes, such as its sentiment or its topic.
type Classifier struct{ encoder *encoder }

// A Class is a label and its score for one text.
type Class struct {
	Label string // from config.json, or else as in "LABEL_0"
	// Score is a probability: the softmax over the classes, or each one's sigmoid if there is one class or several may hold at once.
	// For a regression it is the model's value.
	Score float32
}

// NewClassifier loads a model that classifies a whole text.
func NewClassifier(files fs.FS, options ...anylane.Option) (*Classifier, error) {
	e, err := loadSequenceClassifier(files, options)
	if err != nil {
		return nil, err
	}
	return &Classifier{e}, nil
}

func loadSequenceClassifier(files fs.FS, options []anylane.Option) (*encoder, error) {
	e, err := openEncoder(files)
	if err != nil {
		return nil, err
	}
	if err := e.load(options, pretrained.Logits); err != nil {
		return nil, err
	}
	if len(e.output.Shape) != 2 || e.output.Name == sentenceEmbedding {
		return nil, e.refuse("gives %s %v, expected logits [batch, classes] from a model that was trained to classify texts",
			e.output.Name, e.output)
	}
	return e, nil
}

// Classify returns all the classes of each text, the likeliest first.
func (c *Classifier) Classify(ctx context.Context, texts []string, options ...Option) ([][]Class, error) {
	encodings, err := c.encoder.tokenize(ctx, texts, c.encoder.tokenizer.Encode, options)
	if err != nil {
		return nil, err
	}

	classes := make([][]Class, len(texts))
	err = c.encoder.run(ctx, encodings, func(i int, logits []float32) { classes[i] = c.classes(logits) })
	if err != nil {
		return nil, err
	}
	return classes, nil
}

func (c *Classifier) classes(logits []float32) []Class {
	config, denominator := c.encoder.config, pretrained.LogSumExp(logits)
	classes := make([]Class, len(logits))
	for i, logit := range logits {
		score := float64(logit)
		switch {
		case config.ProblemType == "regression":
		case config.ProblemType == "multi_label_classification" || len(logits) == 1:
			score = 1 / (1 + math.Exp(-score))
		default:
			score = math.Exp(score - denominator)
		}
		number := strconv.Itoa(i)
		classes[i] = Class{cmp.Or(config.Labels[number], "LABEL_"+number), float32(score)}
	}
	slices.SortStableFunc(classes, func(a, b Class) int { return cmp.Compare(b.Score, a.Score) })
	return classes
}

// Model returns the graph that runs, as for its Device and Reason. It belongs to the classifier.
func (c *Classifier) Model() *anylane.Model { return c.encoder.model }

// Close releases the model.
func (c *Classifier) Close() error { return c.encoder.model.Close() }
