//go:build !linux

package modelfile

import (
	"context"
	"io/fs"
	"os"
	"time"
)

const openAtOnce = 0

func changeTime(info fs.FileInfo) time.Time { return info.ModTime() }
func inodeChanged(_, _ fs.FileInfo) bool    { return false }
func writerOf(fs.File) writerState          { return writerUnknown }

func openPipe(_ context.Context, name string) (fs.File, error) { return os.Open(name) }
