package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane/text"
)

func rerankCommand() *cobra.Command {
	var f textFlags
	cmd := &cobra.Command{
		Use:   "rerank MODEL QUERY [TEXT]...",
		Short: "Order texts by how well they answer a query",
		Long: `Score each TEXT, or each line of standard input, with a cross-encoder, and print the best first.
A score is the model's logit.

` + folderHelp,
		Example: `  anylane rerank ms-marco-MiniLM-L6-v2 "How do I bake bread?" "Knead the dough." "Take the train."`,
		Args:    needsArguments(-1, aModelFolder, "a query"),
		RunE: func(cmd *cobra.Command, args []string) error {
			texts, err := textsOf(cmd, args[2:])
			if err != nil {
				return err
			}
			return withTextTask(cmd, &f, args[0], text.NewReranker, func(reranker *text.Reranker) error {
				matches, err := reranker.Rerank(cmd.Context(), args[1], texts, f.options()...)
				if err != nil {
					return err
				}
				return printMatches(cmd, matches, texts, f.json)
			})
		},
	}
	f.addFlags(cmd)
	f.addTruncateFlag(cmd)
	return cmd
}

type rankedText struct {
	Index int     `json:"index"`
	Score float32 `json:"score"`
	Text  string  `json:"text"`
}

func printMatches(cmd *cobra.Command, matches []text.Match, texts []string, asJSON bool) error {
	var ranked []rankedText
	for _, m := range matches {
		ranked = append(ranked, rankedText{m.Index, m.Score, texts[m.Index]})
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), ranked)
	}

	t := newTable(cmd)
	for _, r := range ranked {
		t.row(fmt.Sprintf("%8.4f", r.Score), r.Text)
	}
	return t.Flush()
}
