// Package cache says where built programs, tuning results and downloads are kept.
package cache

import (
	"os"
	"path/filepath"
)

// Folder returns ANYLANE_CACHE, or else anylane in the user's cache folder. With an error it returns "".
func Folder() (string, error) {
	if folder := os.Getenv("ANYLANE_CACHE"); folder != "" {
		return folder, nil
	}
	folder, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(folder, "anylane"), nil
}
