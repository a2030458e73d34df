//go:build !linux

package pages

import "os"

func mapFile(*os.File, int64, int) []byte { return nil }
func mapZeros(int) []byte                 { return nil }
func revoke([]byte)                       {}
func evict([]byte)                        {}
func unmap([]byte)                        {}

// AdviseHugePages does nothing on this system.
func AdviseHugePages([]byte) {}
