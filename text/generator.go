package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

// A Generator is a language model, which continues a text or holds a [Chat].
type Generator struct {
	decoder           *pretrained.Decoder
	tokenizer         *tokenizer.Tokenizer
	template          template
	startIDs, endIDs  []int
	maxTokens         int
	repetitionPenalty float32
}

// generationConfig is what generation_config.json says of greedy decoding.
type generationConfig struct {
	EndIDs            pretrained.List[int] `json:"eos_token_id"`
	RepetitionPenalty float32              `json:"repetition_penalty"`
}

// genaiConfig is what ONNX Runtime GenAI's builder writes in the place of the other configuration files.
type genaiConfig struct {
	Model struct {
		EndIDs        pretrained.List[int] `json:"eos_token_id"`
		ContextLength int                  `json:"context_length"`
		Decoder       struct {
			HeadSize int `json:"head_size"`
		}
	}
	Search generationConfig
}

// NewGenerator loads a decoder-only language model, as optimum or ONNX Runtime GenAI's builder exports it.
func NewGenerator(files fs.FS, options ...anylane.Option) (*Generator, error) {
	var config pretrained.Config
	folder, err := pretrained.Open(files, &config)
	if err != nil {
		return nil, err
	}
	if config.IsEncoderDecoder {
		return nil, errors.New("the model is an encoder-decoder, expected a decoder-only language model")
	}

	g := &Generator{}
	if err := g.configure(folder, &config); err != nil {
		return nil, err
	}
	graph, err := folder.FindOnlyGraph("model.onnx", "decoder_model_merged.onnx", "decoder_model.onnx")
	if err != nil {
		return nil, err
	}
	g.decoder, err = folder.LoadDecoder(graph, config, options)
	if err != nil && strings.Contains(err.Error(), pretrained.Logits) {
		return nil, fmt.Errorf("the model is no language model, which has logits for each position: %w", err)
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Generator) configure(folder pretrained.Folder, config *pretrained.Config) (err error) {
	g.tokenizer, err = folder.Tokenizer()
	if err != nil {
		return err
	}
	g.template, err = readTemplate(folder)
	if err != nil {
		return err
	}
	var generation generationConfig
	var genai genaiConfig
	err = errors.Join(folder.ReadOptional("generation_config.json", &generation), folder.ReadOptional("genai_config.json", &genai))
	if err != nil {
		return err
	}

	config.HeadSize = cmp.Or(genai.Model.Decoder.HeadSize, config.HeadSize)
	g.maxTokens = cmp.Or(genai.Model.ContextLength, config.MaxPositions, config.Positions, config.Text.MaxPositions, math.MaxInt32)
	g.repetitionPenalty = cmp.Or(generation.RepetitionPenalty, genai.Search.RepetitionPenalty, 1)
	g.startIDs, g.endIDs = config.StartIDs, slices.Concat(generation.EndIDs, genai.Model.EndIDs)
	if len(g.endIDs) == 0 {
		g.endIDs = config.EndIDs
	}
	if id, ok := g.tokenizer.ID(g.template.tokens["eos_token"]); ok {
		g.endIDs = append(g.endIDs, id)
	}
	return nil
}

// Generate continues a prompt, with no chat template. It yields the new text piece by piece, and never splits a character. An error
// is the last thing that it yields. To stop early, leave the loop or end ctx.
func (g *Generator) Generate(ctx context.Context, prompt string, how Decoding) iter.Seq2[string, error] {
	return pieces(func(emit func(string) bool) error {
		encoding, err := g.tokenizer.Encode(prompt, tokenizer.Literal())
		if err != nil {
			return err
		}
		tokens := encoding.IDs
		if len(tokens) == 0 {
			tokens = slices.Clone(g.startIDs)
		}

		sequence, err := g.decoder.NewSequence()
		if err != nil {
			return err
		}
		defer sequence.Close()
		_, err = g.complete(ctx, completion{sequence: sequence, tokens: tokens, how: how, continuesText: true}, emit)
		return err
	})
}

// pieces makes an iterator of a function that emits pieces for as long as they are wanted.
func pieces(produce func(emit func(string) bool) error) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		isWanted := true
		err := produce(func(piece string) bool {
			isWanted = isWanted && (piece == "" || yield(piece, nil))
			return isWanted
		})
		if err != nil && isWanted {
			yield("", err)
		}
	}
}

// Model returns the graph that runs, as for its Device and Reason. It belongs to the generator.
func (g *Generator) Model() *anylane.Model { return g.decoder.Model }

// Close releases the model.
func (g *Generator) Close() error { return g.decoder.Close() }
