//go:build unix

package main

// #include "exports.h"
import "C"

import (
	"fmt"
	"os"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/modelfile"
	"golang.org/x/sys/unix"
)

//export anylane_load_fd
func anylane_load_fd(
	fd C.int32_t, offset, length C.int64_t, options *C.const_options, out *C.anylane_handle, message **C.char,
) C.anylane_status {
	return guard(message, func() error {
		return load(options, out, func(options ...anylane.Option) (*anylane.Model, error) {
			return loadDescriptor(int(fd), int64(offset), int64(length), options)
		})
	})
}

// loadDescriptor works on a duplicate of the descriptor, which the model may keep. It leaves the file's position alone.
func loadDescriptor(fd int, offset, length int64, options []anylane.Option) (_ *anylane.Model, err error) {
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, badArgument("file descriptor %d: %w", fd, err)
	}
	file := os.NewFile(uintptr(duplicate), fmt.Sprint("file descriptor ", fd))
	defer func() {
		if err != nil {
			_ = file.Close() // unless the load has
		}
	}()

	if length == -1 {
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		length = info.Size() - offset
	}
	return anylane.LoadFS(modelfile.Section{File: file, Offset: offset, Length: length}, modelfile.SectionName, options...)
}
