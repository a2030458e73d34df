package bridge

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
)

// caller returns the function of this module that the user's program called, and the place where it did.
func caller() (call, place string) {
	module := strings.TrimSuffix(reflect.TypeFor[Value]().PkgPath(), "/internal/bridge")
	counters := make([]uintptr, 32) // deeper than the library's own calls go
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters)])
	for {
		frame, more := frames.Next()
		rest, own := strings.CutPrefix(frame.Function, module)
		if !more || !own || strings.IndexAny(rest, "./") != 0 || strings.HasSuffix(frame.File, "_test.go") {
			return call, fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
		call = strings.TrimPrefix(path.Ext(strings.ReplaceAll(rest, "[...]", "")), ".")
	}
}
