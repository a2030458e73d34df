//go:build !linux

package pages

import "os"

func mapFile(*os.File, int) []byte { return nil }
func mapZeros(int) []byte          { return nil }
func revoke([]byte)                {}
func shed([]byte)                  {}
func unmap([]byte)                 {}

// Huge does nothing on this system.
func Huge([]byte) {}
