// Package golden lets a test hold a committed file to what the code would write. It adds the flag -update.
package golden

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the generated files instead of checking them")

// Check fails unless a file holds want. With -update it writes the file instead.
func Check(t *testing.T, file, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(file, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	committed, err := os.ReadFile(file)
	if err != nil {
		t.Error(err)
	}
	lines := strings.Split(strings.ReplaceAll(string(committed), "\r\n", "\n"), "\n")
	if diff := cmp.Diff(lines, strings.Split(want, "\n")); diff != "" {
		t.Errorf("%s differs (-file +now). If that is meant, run this test with -update.\n%s", file, diff)
	}
}
