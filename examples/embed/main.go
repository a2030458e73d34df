// Embed ranks sentences by how close their meaning is to a query's, with all-MiniLM-L6-v2, which it downloads once.
//
//	go run ./examples/embed "How do I bake bread?" "The train leaves at noon." "Knead the dough and let it rise."
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/anylane/anylane/hub"
	"github.com/anylane/anylane/text"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: embed QUERY SENTENCE...")
	}
	if err := rank(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

// rank takes the query, and then the sentences.
func rank(ctx context.Context, texts []string) error {
	files, err := hub.Open(ctx, "Xenova/all-MiniLM-L6-v2") // or os.DirFS, or an embed.FS
	if err != nil {
		return err
	}
	embedder, err := text.NewEmbedder(files)
	if err != nil {
		return err
	}
	defer embedder.Close()
	vectors, err := embedder.Embed(ctx, texts)
	if err != nil {
		return err
	}

	similarity := map[string]float32{}
	for i, sentence := range texts {
		similarity[sentence] = dot(vectors[0], vectors[i]) // the cosine, since the vectors have length 1
	}
	sentences := texts[1:]
	slices.SortStableFunc(sentences, func(a, b string) int { return cmp.Compare(similarity[b], similarity[a]) })
	for _, sentence := range sentences {
		fmt.Printf("%6.3f  %s\n", similarity[sentence], sentence)
	}
	return nil
}

func dot(a, b []float32) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
