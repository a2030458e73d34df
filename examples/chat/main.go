// Chat holds a conversation with a language model, in which each line of standard input is a turn.
//
//	optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct smol
//	go run ./examples/chat smol
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/anylane/anylane/text"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: chat FOLDER")
	}
	if err := converse(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func converse(ctx context.Context, folder string) error {
	generator, err := text.NewGenerator(os.DirFS(folder)) // or the result of hub.Open
	if err != nil {
		return err
	}
	defer generator.Close()
	chat := generator.NewChat()
	defer chat.Close()
	chat.Decoding.MaxTokens = 300

	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		for piece, err := range chat.Reply(ctx, lines.Text()) {
			if err != nil {
				return err
			}
			fmt.Print(piece)
		}
		fmt.Println()
	}
	return lines.Err()
}
