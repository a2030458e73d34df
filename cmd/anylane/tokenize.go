package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

func tokenizeCommand() *cobra.Command {
	asJSON, device := false, deviceID("cpu")
	cmd := &cobra.Command{
		Use:   "tokenize FILE-OR-MODEL [TEXT]",
		Short: "Show the tokens of a text",
		Long: `Print each token of TEXT, or of each line of standard input: its id, its spelling and the text that it
stands for. The model's special tokens are added, and nothing is padded or cut.

With --json, each line of standard input is a JSON string, and each line printed is an array of ids.

FILE-OR-MODEL is a tokenizer.json, a folder that has one, or hf:OWNER/REPO[@REVISION][/PATH].`,
		Example: `  anylane tokenize hf:openai-community/gpt2 "Hello, world"
  echo '"two\nlines"' | anylane tokenize tokenizer.json --json`,
		Args: needsArguments(2, "a tokenizer.json, a folder or hf:OWNER/REPO"),
		RunE: func(cmd *cobra.Command, args []string) error {
			words, err := findTokenizer(cmd, args[0])
			switch {
			case err != nil:
				return err
			case len(args) > 1:
				return printTokens(cmd, words, args[1], asJSON)
			}
			return tokenizeLines(cmd, words, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "read and print a line of JSON for each text")
	cmd.Flags().Var(&device, "device", "as for the other commands, though a tokenizer always runs on the CPU")
	return cmd
}

func findTokenizer(cmd *cobra.Command, arg string) (*tokenizer.Tokenizer, error) {
	isRemote := strings.HasPrefix(arg, hubPrefix)
	if !isRemote && !isFolder(arg) {
		return tokenizer.Load(arg)
	}
	if isRemote && extension(arg) == ".json" {
		file, err := findModel(cmd, arg)
		if err != nil {
			return nil, err
		}
		data, err := fs.ReadFile(file, file.name)
		if err != nil {
			return nil, err
		}
		return tokenizer.LoadBytes(data)
	}

	files, err := findFolder(cmd, arg)
	if err != nil {
		return nil, err
	}
	return pretrained.Folder{FS: files}.Tokenizer()
}

func tokenizeLines(cmd *cobra.Command, words *tokenizer.Tokenizer, asJSON bool) error {
	number := 0
	for line, err := range inputLines(cmd) {
		number++
		if err != nil {
			return err
		}
		if asJSON && strings.TrimSpace(line) == "" {
			continue
		}

		text := &line
		if asJSON && (json.Unmarshal([]byte(line), &text) != nil || text == nil) {
			return fmt.Errorf(`line %d of standard input is no JSON string, such as "some text"`, number)
		}
		if !asJSON && number > 1 {
			fmt.Fprintln(cmd.OutOrStdout())
		}
		if err := printTokens(cmd, words, *text, asJSON); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

func printTokens(cmd *cobra.Command, words *tokenizer.Tokenizer, text string, asJSON bool) error {
	encoding, err := words.Encode(text)
	if err != nil {
		return err
	}
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(append([]int{}, encoding.IDs...))
	}

	t := newTable(cmd)
	for i, id := range encoding.IDs {
		spelling, _ := words.Token(id)
		span := encoding.Offsets[i]
		t.row(id, spelling, strconv.QuoteToGraphic(text[span.Start:max(span.End, span.Start)]))
	}
	return t.Flush()
}
