// Stylecheck reports Go statements that do two things at once:
//
//   - an if or a switch whose header does anything but make the value that it tests;
//   - a composite literal that is indexed or sliced in place, which hides a choice.
//
// It reads every Go file under the given folders, or under the current one, whatever its build tags. It skips generated
// files. It exits with 1 if it finds anything, and with 2 if it cannot read a file.
//
//	go run ./internal/testing/stylecheck [FOLDER...]
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	folders := os.Args[1:]
	if len(folders) == 0 {
		folders = []string{"."}
	}

	status := 0
	for _, folder := range folders {
		lines, err := checkFolder(folder)
		if err != nil {
			fmt.Fprintln(os.Stderr, "stylecheck:", err)
			os.Exit(2)
		}
		for _, line := range lines {
			fmt.Println(line)
			status = 1
		}
	}
	os.Exit(status)
}

// checkFolder returns a line, as a compiler would print it, for each finding in a folder or below it.
func checkFolder(folder string) ([]string, error) {
	var lines []string
	files := token.NewFileSet()
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != folder && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if entry.IsDir() || filepath.Ext(path) != ".go" {
			return nil
		}

		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if ast.IsGenerated(file) {
			return nil
		}
		for _, found := range checkFile(file) {
			lines = append(lines, fmt.Sprintf("%s: %s", files.Position(found.position), found.message))
		}
		return nil
	})
	return lines, err
}
