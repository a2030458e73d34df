//go:build !linux

package clruntime

// cpuClaims leave threads where the system puts them.
type cpuClaims struct{}

func (*cpuClaims) claim() {}
