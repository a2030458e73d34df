package anylane_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/anylane/anylane"

// layers lists the packages from the top. One may import those in later rows, and its own sub-packages.
var layers = [][]string{
	{"cmd", "android", "examples", "bench", "internal/testing/guarded", "internal/testing/suite",
		"internal/testing/stylecheck", "internal/testing/faulty", "internal/testing/tinymodels"},
	{"internal/testing/tinyonnx"},
	{"cmd/anylane/internal/picture", "internal/npy", "internal/stepspec", "hub"},
	{"internal/doctor"},
	{"text", "speech"},
	{"internal/pretrained"},
	{"vision", "gpu", "audio"},
	{"."},
	{"internal/modelfile"},
	{"graph", "internal/onnx", "internal/tflite"},
	{"internal/bridge"},
	{"internal/lower"},
	{"internal/selfcheck"},
	{"internal/passes", "internal/plan"},
	{"internal/cpu", "internal/clgpu"},
	{"internal/cpu/resampling", "internal/cpu/algebra", "internal/cpu/recurrent"},
	{"internal/cpu/layers", "internal/cpu/quantised", "internal/cpu/imaging", "internal/cpu/classical", "internal/cpu/indexing",
		"internal/cpu/reduction"},
	{"internal/cpu/fourier"},
	{"internal/cpu/gemm"},
	{"internal/cpu/elementwise"},
	{"internal/cpu/task"},
	{"internal/cpu/threadpool", "internal/cpu/kernel/pointwise"},
	{"internal/clgpu/tuner"},
	{"internal/clgpu/layers", "internal/clgpu/imaging"},
	{"internal/clgpu/elementwise"},
	{"internal/clgpu/clruntime"},
	{"internal/clgpu/clcache"},
	{"internal/clgpu/gemm"},
	{"internal/clgpu/kernels", "internal/clgpu/strided", "internal/clgpu/intmath"},
	{"internal/backend", "internal/ref"},
	{"internal/ir/imageops"},
	{"internal/ir/ops"},
	{"internal/ir"},
	{"opencl", "internal/cpu/kernel", "tensor", "internal/testing/testenv"},
	{"tokenizer"},
	{"internal/cache", "internal/clbridge", "internal/filetype", "internal/fixedpoint", "internal/labels", "internal/pages",
		"internal/testing/golden", "internal/testing/hubtest"},
}

// home returns the longest entry of layers that holds a package, and its row.
func home(t *testing.T, path string) (entry string, row int) {
	path = filepath.ToSlash(filepath.Join(".", strings.TrimPrefix(path, module)))
	for i, layer := range layers {
		for _, name := range layer {
			if (path == name || strings.HasPrefix(path, name+"/")) && len(name) > len(entry) {
				entry, row = name, i
			}
		}
	}
	if entry == "" {
		t.Errorf("%s is in no layer", path)
	}
	return entry, row
}

func goTool(t *testing.T, environment []string, arguments ...string) string {
	command := exec.Command("go", arguments...)
	command.Env, command.Stderr = append(os.Environ(), environment...), t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

func TestImportsPointDown(t *testing.T) {
	for line := range strings.Lines(goTool(t, nil, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		paths := strings.Fields(line)
		from, above := home(t, paths[0])
		for _, path := range paths[1:] {
			if strings.HasPrefix(path, module) {
				if to, below := home(t, path); to != from && below <= above {
					t.Errorf("%s imports %s", paths[0], path)
				}
			}
		}
	}
}

func TestAProgramWithoutTheGPUIsStatic(t *testing.T) {
	program := filepath.Join(t.TempDir(), "static")
	goTool(t, []string{"CGO_ENABLED=0", "GOOS=linux"}, "build", "-o", program, "./testdata/static")
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs,
		func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Error("the program is dynamically linked")
	}
}

func TestAProgramPaysOnlyForWhatItImports(t *testing.T) {
	for program, unwanted := range map[string]string{
		"./testdata/static": `^net$|^net/http|/hub$`,
		".":                 `/(audio|hub|pretrained|speech|anylane/text|tokenizer)$|jinja|regexp2|uniseg|unicode/norm`,
	} {
		if found := regexp.MustCompile("(?m)" + unwanted).FindString(goTool(t, nil, "list", "-deps", program)); found != "" {
			t.Errorf("%s depends on %s", program, found)
		}
	}
}

// A tensor whose memory was refused has no elements, so that the engine would go on with nothing in their place.
func TestTheEngineDoesNotIgnoreARefusedTensor(t *testing.T) {
	unchecked := regexp.MustCompile(`tensor\.New\(|\w\.Clone\(\)`)
	checked := regexp.MustCompile(`Allocated\(|\.Err\(\)`)
	for _, folder := range []string{"ir", "ref", "lower", "passes", "plan", "cpu", "clgpu", "clgpu/*", "onnx/*",
		"tflite"} {
		for _, file := range must(filepath.Glob(filepath.Join("internal", folder, "*.go"))) {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			lines := strings.Split(string(must(os.ReadFile(file))), "\n")
			for i, line := range lines {
				if unchecked.MatchString(line) && !checked.MatchString(line+lines[i+1]) {
					t.Errorf("%s:%d: use ir.Zeros or ir.Allocated, or check Err", file, i+1)
				}
			}
		}
	}
}
