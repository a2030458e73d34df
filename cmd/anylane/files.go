package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/filetype"
	"github.com/spf13/cobra"
)

// A byteCount is a flag for a size, such as 500MB or 2GiB.
type byteCount int64

func (b byteCount) String() string { return humanize.IBytes(uint64(b)) }
func (byteCount) Type() string     { return "SIZE" }

func (b *byteCount) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 1 || n >= math.MaxInt64 {
		return errors.New("expected a size such as 500MB or 2GiB")
	}
	*b = byteCount(n)
	return nil
}

// defaultInputBytes holds a batch of 1,700 images of 3×224×224 floats.
const defaultInputBytes = 1 << 30

// fileLimits bound the memory that a file other than a model can take.
type fileLimits struct {
	bytes  byteCount
	pixels count
}

func (l *fileLimits) addFlags(cmd *cobra.Command) {
	l.bytes, l.pixels = defaultInputBytes, count(picture.DefaultLimit)
	cmd.Flags().Var(&l.pixels, "max-pixels", "refuse to read or make an image with more pixels")
	cmd.Flags().Var(&l.bytes, "max-input-bytes", "refuse an input file that is larger than this, or unpacks to more")
}

func (l *fileLimits) image() picture.Limit { return picture.Limit(l.pixels) }

func (l *fileLimits) checkBytes(size uint64) error {
	if size > uint64(l.bytes) {
		return fmt.Errorf("%s is over the limit of %v, which --max-input-bytes changes", humanize.IBytes(size), l.bytes)
	}
	return nil
}

// read returns the contents of a file or a pipe.
func (l *fileLimits) read(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var contents bytes.Buffer
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if err := cmp.Or(l.image().CheckFile(file), l.checkBytes(uint64(info.Size()))); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		contents.Grow(int(min(info.Size(), math.MaxInt32/2)) + bytes.MinRead)
	}
	if _, err := contents.ReadFrom(io.LimitReader(file, int64(l.bytes)+1)); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.checkBytes(uint64(contents.Len())), filetype.CheckDownload(contents.Bytes())); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return contents.Bytes(), nil
}
