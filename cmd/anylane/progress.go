package main

import (
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
)

// A progress is a bar on a terminal, and one line anywhere else.
type progress struct{ bar *progressbar.ProgressBar }

func newProgress(cmd *cobra.Command, title string, total int64, inBytes bool) progress {
	visible := isTerminal(cmd.ErrOrStderr()) && total != 0
	if !visible {
		note(cmd, "%s", title)
	}
	return progress{progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetVisibility(visible),
		progressbar.OptionSetDescription(printable(title)), progressbar.OptionShowBytes(inBytes),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetWidth(20), progressbar.OptionSetRenderBlankState(true),
	)}
}

// percent is the total of a bar that is given shares.
const percent = 100

// show takes a share from 0 to 1.
func (p progress) show(done float64) { p.set(int64(percent * done)) }

// Here and below, a bar that cannot be drawn is no reason to stop the work.
func (p progress) set(done int64) { _ = p.bar.Set64(done) }

// clear makes room for a line of output.
func (p progress) clear() { _ = p.bar.Clear() }

func (p progress) finish() { _ = p.bar.Finish() }
