package audio

import (
	"errors"
	"fmt"
	"io"
)

const ffmpegCommand = "ffmpeg -i FILE out.wav"

var (
	errEmpty   = errors.New("the file is empty")
	errUnknown = errors.New("the file is not WAV, MP3 or FLAC; if it has sound, convert it with: " + ffmpegCommand)
)

// A kindError matches one of the standard library's errors, without repeating its text.
type kindError struct {
	message string
	kind    error
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

// unsupported is the error for a valid file that the package does not decode.
func unsupported(what string) error {
	return kindError{what + " is not supported; convert it with: " + ffmpegCommand, errors.ErrUnsupported}
}

func truncated(format, cause string, arguments ...any) error {
	return kindError{"the " + format + " is truncated: " + fmt.Sprintf(cause, arguments...), io.ErrUnexpectedEOF}
}

func damaged(format, cause string, arguments ...any) error {
	return fmt.Errorf("the %s is damaged: %w", format, fmt.Errorf(cause, arguments...))
}
