package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// standardInput is that of the command, but that an interrupt ends a read.
func standardInput(cmd *cobra.Command) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(cmd.Context(), func() { writer.CloseWithError(cmd.Context().Err()) })
	go func() {
		_, err := io.Copy(writer, cmd.InOrStdin())
		writer.CloseWithError(err)
	}()
	return reader
}

// lineEnds start with that of a Windows line end which was written in text mode.
var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// inputLines yields each line of standard input as it comes, which is UTF-8, or UTF-16 with a byte-order mark.
func inputLines(cmd *cobra.Command) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		input := standardInput(cmd)
		if !isTerminal(cmd.InOrStdin()) { // where the wait for a mark would hold up a short first line
			input = transform.NewReader(input, unicode.BOMOverride(transform.Nop))
		}

		reader, number := bufio.NewReader(input), 0
		for {
			chunk, err := reader.ReadString('\n')
			if err != nil && err != io.EOF {
				yield("", err)
				return
			}
			for line := range strings.Lines(lineEnds.Replace(chunk)) {
				number++
				// NUL is how UTF-16 without a byte-order mark looks as UTF-8.
				if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
					yield("", fmt.Errorf("line %d of standard input is not valid UTF-8; save the file as UTF-8", number))
					return
				}
				if !yield(strings.TrimSuffix(line, "\n"), nil) {
					return
				}
			}
			if err != nil {
				return
			}
		}
	}
}

// textsOf returns the texts of a command line, or else every line of standard input.
func textsOf(cmd *cobra.Command, args []string) ([]string, error) {
	if len(args) > 0 {
		return args, nil
	}
	if isTerminal(cmd.InOrStdin()) {
		note(cmd, "reading one text a line, until the end of standard input")
	}
	var texts []string
	for line, err := range inputLines(cmd) {
		if err != nil {
			return nil, err
		}
		texts = append(texts, line)
	}
	if texts == nil {
		return nil, usageErrorf("there is no text; give some as arguments, or as lines of standard input")
	}
	return texts, nil
}
