package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

func extension(file string) string { return strings.ToLower(filepath.Ext(file)) }

// save replaces a file only once the new one is whole.
func save(file string, encode func(io.Writer) error) error {
	var contents bytes.Buffer
	if err := encode(&contents); err != nil {
		return fmt.Errorf("writing %s: %w", file, err)
	}
	// Only a regular file can be replaced: a link, a pipe or a device must stay what it is.
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		file = resolved
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return create(file, contents.Bytes(), err != nil)
	}
	return atomic.WriteFile(file, &contents)
}

// create writes where there is nothing to lose, and so with the user's umask, which the atomic write would ignore.
func create(file string, contents []byte, isNew bool) error {
	err := os.WriteFile(file, contents, 0o666)
	if err != nil && isNew {
		_ = os.Remove(file)
	}
	return err
}
