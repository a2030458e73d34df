//go:build !linux

package threadpool

func findBigCores() []int { return nil }

// An affinity leaves threads where the system puts them.
type affinity struct{}

func (*affinity) pin()   {}
func (*affinity) unpin() {}
