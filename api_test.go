package anylane_test

import (
	"fmt"
	"go/ast"
	"go/doc"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/golden"
)

var publicPackages = []string{
	".", "./audio", "./gpu", "./graph", "./hub", "./opencl", "./speech", "./tensor", "./text", "./tokenizer", "./vision",
}

// declarations describes a package-level name, with the fields and methods that a program can reach through it.
func declarations(object types.Object, qualify types.Qualifier) []string {
	// An argument's name is no part of the promise.
	signature := func(f *types.Func) string {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var list []*types.Var
			for v := range tuple.Variables() {
				list = append(list, types.NewParam(0, nil, "", v.Type()))
			}
			return types.NewTuple(list...)
		}
		s, generic := f.Signature(), ""
		for p := range s.TypeParams().TypeParams() {
			generic += fmt.Sprintf("[%v %s]", p, types.TypeString(p.Constraint(), qualify))
		}
		bare := types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
		return f.Name() + generic + strings.TrimPrefix(types.TypeString(bare, qualify), "func")
	}
	switch o := object.(type) {
	case *types.Func:
		return []string{"func " + signature(o)}
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", o.Name(), types.TypeString(o.Type(), qualify), o.Val().ExactString())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", o.Name(), types.TypeString(o.Type(), qualify))}
	}
	t, head := object.Type(), "type "+object.Name()+" "
	lines := []string{head + "struct"}
	if structure, ok := t.Underlying().(*types.Struct); !ok {
		lines[0] = head + types.TypeString(t.Underlying(), qualify)
	} else {
		for i := range structure.NumFields() {
			if f := structure.Field(i); f.Exported() {
				lines = append(lines, fmt.Sprintf("%sfield %s %s %s", head, f.Name(), types.TypeString(f.Type(), qualify),
					structure.Tag(i)))
			}
		}
	}
	if types.Comparable(t) {
		lines[0] += ", comparable"
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if f := m.Obj().(*types.Func); f.Exported() {
			receiver := "*"
			if types.NewMethodSet(t).Lookup(f.Pkg(), f.Name()) != nil {
				receiver = ""
			}
			lines = append(lines, head+"method "+receiver+signature(f))
		}
	}
	return lines
}

func TestTheGoAPIIsAsListed(t *testing.T) {
	var public []string
	exports := map[string]string{}
	listExports := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}}\t{{.Export}}"}
	for line := range strings.Lines(goTool(t, nil, slices.Concat(listExports, publicPackages)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "\t")
		exports[path] = file
		if strings.HasPrefix(path, module) && !strings.Contains(path, "/internal/") {
			public = append(public, path)
		}
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc",
		func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var listing strings.Builder
	for _, path := range slices.Sorted(slices.Values(public)) {
		p, err := from.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		qualify := func(other *types.Package) string {
			if other == p {
				return ""
			}
			if strings.Contains(other.Path(), "/internal/") {
				t.Errorf("the API of %s has a type of %s", p.Path(), other.Path())
			}
			return other.Name()
		}
		for _, name := range slices.DeleteFunc(p.Scope().Names(), func(n string) bool { return !token.IsExported(n) }) {
			for _, line := range declarations(p.Scope().Lookup(name), qualify) {
				fmt.Fprintf(&listing, "%s: %s\n", p.Name(), strings.TrimSpace(line))
			}
		}
	}
	golden.Check(t, "api/go.txt", listing.String())
}

// The listing sees through aliases and omits initial values. This test reads the declarations as go doc prints them.
func TestNoPublicDeclarationMentionsAnInternalPackage(t *testing.T) {
	for _, folder := range publicPackages {
		positions := token.NewFileSet()
		var files []*ast.File
		internal := map[string]bool{}
		for _, name := range must(filepath.Glob(filepath.Join(folder, "*.go"))) {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			file := must(parser.ParseFile(positions, name, nil, parser.ParseComments))
			files = append(files, file)
			for _, spec := range file.Imports {
				if imported := must(strconv.Unquote(spec.Path.Value)); strings.Contains(imported, "/internal/") {
					internal[path.Base(imported)] = true
				}
			}
		}

		for _, declaration := range documented(must(doc.NewFromFiles(positions, files, module))) {
			for node := range ast.Preorder(declaration) {
				if name, ok := node.(*ast.SelectorExpr); ok && internal[fmt.Sprint(name.X)] {
					t.Errorf("%v: a public declaration mentions %v.%v", positions.Position(name.Pos()),
						name.X, name.Sel)
				}
			}
		}
	}
}

// documented returns a package's exported declarations, without their bodies and unexported fields.
func documented(p *doc.Package) (all []ast.Node) {
	values, functions := slices.Concat(p.Consts, p.Vars), p.Funcs
	for _, typ := range p.Types {
		all = append(all, typ.Decl)
		values = slices.Concat(values, typ.Consts, typ.Vars)
		functions = slices.Concat(functions, typ.Funcs, typ.Methods)
	}
	for _, value := range values {
		all = append(all, value.Decl)
	}
	for _, function := range functions {
		all = append(all, function.Decl)
	}
	return all
}

func TestTheCHeaderIsAsListed(t *testing.T) {
	header, err := os.ReadFile("cmd/libanylane/anylane.h")
	if err != nil {
		t.Fatal(err)
	}
	var listing strings.Builder
	for line := range strings.Lines(regexp.MustCompile(`(?s)/\*.*?\*/`).ReplaceAllString(string(header), "")) {
		if words := strings.Fields(line); len(words) > 0 {
			fmt.Fprintln(&listing, strings.Join(words, " "))
		}
	}
	golden.Check(t, "api/c.txt", listing.String())
}
