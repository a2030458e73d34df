//go:build !unix && !windows

package pages

func obtainable(int) bool { return true }
