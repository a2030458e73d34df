// Embed ranks sentences by how close their meaning is to a query's, with all-MiniLM-L6-v2.
//
// It is a module of its own because it needs a tokenizer. In this folder:
//
//	curl -LO https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx
//	curl -LO https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/tokenizer.json
//	go run . "How do I bake bread?" "The train leaves at noon." "Knead the dough and let it rise."
//
// To use it elsewhere, copy main.go alone and run "go mod init" and "go mod tidy".
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
	"github.com/sugarme/tokenizer"
	"github.com/sugarme/tokenizer/pretrained"
	"golang.org/x/text/runes"
	"golang.org/x/text/unicode/norm"
)

func main() {
	folder := flag.String("model", ".", "the `folder` that holds model.onnx and tokenizer.json")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Fatal("usage: embed [-model FOLDER] QUERY SENTENCE...")
	}
	if err := rank(*folder, flag.Arg(0), flag.Args()[1:]); err != nil {
		log.Fatal(err)
	}
}

func rank(folder, query string, sentences []string) error {
	words, err := pretrained.FromFile(filepath.Join(folder, "tokenizer.json"))
	if err != nil {
		return err
	}
	words.WithPadding(nil) // the model takes any length
	model, err := anylane.Load(filepath.Join(folder, "model.onnx"))
	if err != nil {
		return err
	}
	defer model.Close()

	wanted, err := embed(model, words, query)
	if err != nil {
		return err
	}
	similarity := map[string]float64{}
	for _, sentence := range sentences {
		vector, err := embed(model, words, sentence)
		if err != nil {
			return err
		}
		similarity[sentence] = dot(vector, wanted) / math.Sqrt(dot(vector, vector)*dot(wanted, wanted))
	}
	slices.SortStableFunc(sentences, func(a, b string) int { return cmp.Compare(similarity[b], similarity[a]) })
	for _, sentence := range sentences {
		fmt.Printf("%6.3f  %s\n", similarity[sentence], sentence)
	}
	return nil
}

// embed returns the mean of the vectors of a sentence's tokens.
func embed(model *anylane.Model, words *tokenizer.Tokenizer, sentence string) ([]float32, error) {
	// The model knows words without accents and between plain spaces, which this tokenizer does not see to.
	plain := runes.Remove(runes.In(unicode.Mn)).String(norm.NFD.String(sentence))
	tokens, err := words.EncodeSingle(strings.Join(strings.Fields(plain), " "), true)
	if err != nil {
		return nil, err
	}
	out, err := model.Run(context.Background(), anylane.Tensors{
		"input_ids": row(tokens.Ids), "attention_mask": row(tokens.AttentionMask),
		"token_type_ids": row(tokens.TypeIds),
	})
	if err != nil {
		return nil, err
	}
	states, err := tensor.Data[float32](out["last_hidden_state"])
	if err != nil {
		return nil, err
	}
	mean := make([]float32, len(states)/len(tokens.Ids))
	for i, v := range states {
		mean[i%len(mean)] += v / float32(len(tokens.Ids))
	}
	return mean, nil
}

// row makes a batch of one.
func row(values []int) *tensor.Tensor {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return tensor.Of(wide, 1, len(wide))
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}
