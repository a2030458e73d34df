package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// A progress is a bar on a terminal, and one line anywhere else.
type progress struct{ bar *progressbar.ProgressBar }

func newProgress(cmd *cobra.Command, title string, total int64, inBytes bool) progress {
	file, ok := cmd.ErrOrStderr().(*os.File)
	visible := ok && term.IsTerminal(int(file.Fd())) && total != 0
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

// show takes a share from 0 to 1. Here and in Write, a bar that cannot be drawn is no reason to stop the work.
func (p progress) show(done float64) { _ = p.bar.Set(int(percent * done)) }

func (p progress) Write(data []byte) (int, error) {
	_ = p.bar.Add(len(data))
	return len(data), nil
}

func (p progress) Close() error { return p.bar.Finish() }
