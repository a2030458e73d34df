//go:build !linux

package threadpool

func countCores() census { return census{} }

// An affinity leaves threads where the system puts them.
type affinity struct{}

func (*affinity) pin()   {}
func (*affinity) unpin() {}
