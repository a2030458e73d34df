//go:build !linux

package cpu

func findFastCores() []int { return nil }

// A placement leaves threads where the system puts them.
type placement struct{}

func (*placement) hold()    {}
func (*placement) release() {}
