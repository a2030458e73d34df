package anylane_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
)

// A cutter empties a file just before the weights are packed.
type cutter struct {
	cpu.Driver
	file string
}

func (c cutter) Open(s backend.Settings) (backend.Engine, error) {
	if err := os.Truncate(c.file, 0); err != nil {
		return nil, err
	}
	return c.Driver.Open(s)
}

func TestAFileThatIsCutShortWhileItLoadsIsAnError(t *testing.T) {
	file := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(file, must(os.ReadFile(upscaler)), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := anylane.Load(file, anylane.On(backend.NewDevice[anylane.Device](cutter{must(cpu.Default()), file})))
	if err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
	if strings.Contains(string(must(os.ReadFile("/proc/self/maps"))), file) {
		t.Error("the file is still mapped")
	}
}

func TestAModelLoadsFromAPipe(t *testing.T) {
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	go func() {
		_, _ = to.Write(must(os.ReadFile(upscaler)))
		to.Close()
	}()
	model, err := anylane.Load(fmt.Sprintf("/dev/fd/%d", from.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	model.Close()
}
