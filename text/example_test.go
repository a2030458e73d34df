package text_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/anylane/anylane/text"
)

func ExampleEmbedder() {
	embedder, err := text.NewEmbedder(os.DirFS("all-MiniLM-L6-v2"))
	if err != nil {
		log.Fatal(err)
	}
	defer embedder.Close()

	vectors, err := embedder.Embed(context.Background(), []string{"Knead the dough.", "Take the train."}, text.Truncate())
	fmt.Println(len(vectors), err)
}

func ExampleReranker() {
	reranker, err := text.NewReranker(os.DirFS("ms-marco-MiniLM-L6-v2"))
	if err != nil {
		log.Fatal(err)
	}
	defer reranker.Close()

	texts := []string{"Take the train.", "Knead the dough."}
	matches, err := reranker.Rerank(context.Background(), "How do I bake bread?", texts)
	if err == nil {
		fmt.Println(texts[matches[0].Index])
	}
}

func ExampleChat() {
	generator, err := text.NewGenerator(text.Using(os.DirFS("SmolLM2-135M-Instruct"), "onnx/model_q4.onnx"))
	if err != nil {
		log.Fatal(err)
	}
	defer generator.Close()

	chat := generator.NewChat(text.Message{Role: "system", Content: "Answer in one sentence."})
	defer chat.Close()
	chat.Decoding = text.Decoding{MaxTokens: 200, Temperature: 0.7, Seed: 1}
	for piece, err := range chat.Reply(context.Background(), "Why is the sky blue?") {
		if err != nil {
			log.Print(err)
		}
		fmt.Print(piece)
	}
}
