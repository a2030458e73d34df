package main

import (
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane/text"
)

type chatFlags struct {
	textFlags
	system   string
	plain    bool
	decoding text.Decoding
}

func chatCommand() *cobra.Command {
	var f chatFlags
	cmd := &cobra.Command{
		Use:   "chat MODEL [PROMPT]",
		Short: "Talk with a language model",
		Long: `Answer PROMPT, or else hold a conversation in which each line of standard input is a turn.
Without --temperature the model always takes its likeliest token.

` + folderHelp,
		Example: `  anylane chat smol "Why is the sky blue?"  # after: optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct smol
  anylane chat smol --system "Be brief." --temperature 0.7`,
		Args: needsArguments(2, aModelFolder),
		RunE: f.run,
	}
	f.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.system, "system", "", "start with the system message `TEXT`")
	flags.BoolVar(&f.plain, "plain", false, "continue PROMPT as it is, with no chat template")
	flags.IntVar(&f.decoding.MaxTokens, "max-tokens", 1024, "end a reply after `N` tokens; 0 for no limit")
	flags.StringArrayVar(&f.decoding.Stop, "stop", nil, "end a reply before `TEXT`; may be repeated")
	flags.Float64Var(&f.decoding.Temperature, "temperature", 0, "draw tokens at random, at the temperature `T`")
	flags.IntVar(&f.decoding.TopK, "top-k", 0, "draw from the `N` likeliest tokens")
	flags.Float64Var(&f.decoding.TopP, "top-p", 0, "draw from the likeliest tokens that have the share `P` of the probability")
	flags.Uint64Var(&f.decoding.Seed, "seed", 0, "repeat the draws of the seed `N` (default a new one each time)")
	cmd.MarkFlagsMutuallyExclusive("plain", "system")
	return cmd
}

func (f *chatFlags) check(cmd *cobra.Command, hasPrompt bool) error {
	d := f.decoding
	isInRange := d.MaxTokens >= 0 && d.TopK >= 0 && d.Temperature >= 0 && d.TopP >= 0 && d.TopP <= 1
	switch {
	case f.plain && !hasPrompt:
		return usageErrorf("--plain needs a PROMPT")
	case !isInRange:
		return usageErrorf("--max-tokens, --temperature and --top-k are from 0 up, and --top-p is from 0 to 1")
	case !cmd.Flags().Changed("temperature") && (d.TopK > 0 || d.TopP > 0):
		return usageErrorf("--top-k and --top-p need --temperature")
	}
	return nil
}

func (f *chatFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.check(cmd, len(args) > 1); err != nil {
		return err
	}
	if !cmd.Flags().Changed("seed") {
		f.decoding.Seed = rand.Uint64()
	}

	return withTextTask(cmd, &f.textFlags, args[0], text.NewGenerator, func(generator *text.Generator) error {
		if f.plain {
			return f.print(cmd.OutOrStdout(), generator.Generate(cmd.Context(), args[1], f.decoding))
		}
		chat := generator.NewChat()
		defer chat.Close()
		chat.Decoding = f.decoding
		if cmd.Flags().Changed("system") {
			chat.Messages = []text.Message{{Role: "system", Content: f.system}}
		}
		if len(args) > 1 {
			return f.reply(cmd, chat, args[1])
		}
		return f.converse(cmd, chat)
	})
}

func (f *chatFlags) converse(cmd *cobra.Command, chat *text.Chat) error {
	invite := func() {
		if isTerminal(cmd.InOrStdin()) {
			fmt.Fprint(cmd.ErrOrStderr(), "> ")
		}
	}
	invite()
	for line, err := range inputLines(cmd) {
		if err == nil && strings.TrimSpace(line) != "" {
			err = f.reply(cmd, chat, line)
		}
		if err != nil {
			return err
		}
		invite()
	}
	return nil
}

func (f *chatFlags) reply(cmd *cobra.Command, chat *text.Chat, message string) error {
	err := f.print(cmd.OutOrStdout(), chat.Reply(cmd.Context(), message))
	if chat.Unfinished() {
		note(cmd, "the reply was cut at %d tokens; --max-tokens changes that", f.decoding.MaxTokens)
	}
	return err
}

// print shows the pieces as they come, or the whole as a line of JSON.
func (f *chatFlags) print(w io.Writer, pieces iter.Seq2[string, error]) error {
	var whole strings.Builder
	for piece, err := range pieces {
		whole.WriteString(piece)
		if err == nil && !f.json {
			_, err = io.WriteString(w, prose(piece))
		}
		if err != nil {
			if !f.json && whole.Len() > 0 {
				fmt.Fprintln(w)
			}
			return err
		}
	}

	if f.json {
		return printJSONLine(w, map[string]string{"reply": whole.String()})
	}
	_, err := fmt.Fprintln(w)
	return err
}
