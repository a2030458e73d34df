package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
)

// printable escapes whatever a terminal might take for a command. Names come from files that anyone may have written.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// prose escapes only control characters. A model's text needs its lines and tabs, and the joiners of emoji and of many scripts.
func prose(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			out.WriteString(printable(string(r)))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// printLines is for text that has several lines of its own, and in which names are already quoted.
func printLines(w io.Writer, text string) error {
	var safe strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, "\t", "  ")) {
		safe.WriteString(printable(strings.TrimSuffix(line, "\n")) + "\n")
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

// note tells the user something that is not a result.
func note(cmd *cobra.Command, format string, values ...any) {
	_ = printLines(cmd.ErrOrStderr(), fmt.Sprintf(format, values...))
}

// A table aligns the columns of its rows when it is flushed.
type table struct{ *tabwriter.Writer }

func newTable(cmd *cobra.Command) table {
	return table{tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)}
}

// row adds a line. With no cells it is empty, and the columns after it are aligned afresh.
func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(t, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

func printJSON(w io.Writer, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return printEscapedJSON(w, data)
}

func printJSONLine(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return printEscapedJSON(w, data)
}

// printEscapedJSON escapes the control characters that JSON would allow, too.
func printEscapedJSON(w io.Writer, data []byte) error {
	var text strings.Builder
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	_, err := fmt.Fprintln(w, text.String())
	return err
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func formatMS(ms float64) string { return fmt.Sprintf("%.3f ms", ms) }
