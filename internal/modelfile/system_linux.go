package modelfile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// openAtOnce keeps a file that has been swapped for a named pipe from blocking the load.
const openAtOnce = unix.O_NONBLOCK

// changeTime returns when a file last changed. Unlike the modification time, no program can set it.
func changeTime(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}

// inodeChanged catches a writer that puts the modification time back. Gaining or losing a name is no change.
func inodeChanged(before, after fs.FileInfo) bool {
	old, hasOld := before.Sys().(*syscall.Stat_t)
	now, hasNow := after.Sys().(*syscall.Stat_t)
	return hasOld && hasNow && old.Nlink == now.Nlink && old.Ctim != now.Ctim
}

// writerOf takes a read lease and gives it straight back: Linux refuses one while the file is open for writing.
func writerOf(file fs.File) writerState {
	onDisk, ok := file.(*os.File)
	if !ok {
		return writerUnknown
	}
	// A writer that comes during the lease raises a signal. SIGIO, the default, would end a C program; SIGURG is ignored.
	if _, err := unix.FcntlInt(onDisk.Fd(), unix.F_SETSIG, int(unix.SIGURG)); err != nil {
		return writerUnknown
	}

	_, err := unix.FcntlInt(onDisk.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case errors.Is(err, unix.EAGAIN):
		return writerPresent
	case err != nil:
		return writerUnknown
	}
	_, _ = unix.FcntlInt(onDisk.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return writerAbsent
}

// openPipe waits until a named pipe has something to read, or ctx ends. A plain open would wait for a writer in a way
// that nothing can interrupt.
func openPipe(ctx context.Context, name string) (fs.File, error) {
	const pollMilliseconds = 10 // between two looks at the context
	descriptor, err := unix.Open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	pipe := os.NewFile(uintptr(descriptor), name)

	for ctx.Err() == nil {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(descriptor), Events: unix.POLLIN}}, pollMilliseconds)
		if ready > 0 {
			return pipe, nil
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return nil, errors.Join(&fs.PathError{Op: "poll", Path: name, Err: err}, pipe.Close())
		}
	}
	_ = pipe.Close()
	return nil, ctx.Err()
}
