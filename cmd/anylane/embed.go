package main

import (
	"bufio"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/text"
)

type embedFlags struct {
	textFlags
	output string
}

func embedCommand() *cobra.Command {
	var f embedFlags
	cmd := &cobra.Command{
		Use:   "embed MODEL [TEXT]...",
		Short: "Turn texts into vectors",
		Long: `Print a row of numbers for each TEXT, or for each line of standard input. Pooling, normalising
and the greatest length are those in the model's own files; without any, a vector is the normalised mean.

` + folderHelp,
		Example: `  anylane embed hf:Xenova/all-MiniLM-L6-v2 "some text"
  anylane embed hf:Xenova/all-MiniLM-L6-v2 -o vectors.npy < sentences.txt`,
		Args: needsArguments(-1, aModelFolder),
		RunE: f.run,
	}
	f.addFlags(cmd)
	f.addTruncateFlag(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write the rows to `FILE`, an .npy array of float32")
	return cmd
}

func (f *embedFlags) run(cmd *cobra.Command, args []string) error {
	if err := checkOutput(f.output, ".npy"); err != nil {
		return err
	}
	texts, err := textsOf(cmd, args[1:])
	if err != nil {
		return err
	}

	return withTextTask(cmd, &f.textFlags, args[0], text.NewEmbedder, func(embedder *text.Embedder) error {
		vectors, err := embedder.Embed(cmd.Context(), texts, f.options()...)
		if err != nil {
			return err
		}
		if f.output != "" {
			rows := tensor.Of(slices.Concat(vectors...), len(vectors), len(vectors[0]))
			err = save(f.output, func(w io.Writer) error { return npy.Write(w, rows) })
		}
		switch {
		case err == nil && f.json:
			return printJSONLine(cmd.OutOrStdout(), vectors)
		case err == nil && f.output == "":
			return printRows(cmd.OutOrStdout(), vectors)
		}
		return err
	})
}

// printRows gives each number all the digits that it needs.
func printRows(w io.Writer, rows [][]float32) error {
	out := bufio.NewWriter(w)
	for _, row := range rows {
		line := out.AvailableBuffer()
		for _, v := range row {
			line = append(strconv.AppendFloat(line, float64(v), 'g', -1, 32), ' ')
		}
		line[len(line)-1] = '\n'
		_, _ = out.Write(line) // Flush reports it
	}
	return out.Flush()
}
