package onnx_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// growing makes graphs of about n nodes, each of a shape that could tempt some step to compare all with all.
var growing = map[string]func(n int) []byte{
	"chain": func(n int) []byte {
		return series(n, func(this, next string) []byte { return node("Tanh", this, next) })
	},
	"layers": func(n int) []byte {
		return series(n/4, func(this, next string) []byte {
			return slices.Concat(initialiser(this+"w", float32Type, []int64{4, 4, 1, 1}, message(9, make([]byte, 64))),
				node("Conv", this+","+this+"w", this+"a"), node("Relu", this+"a", this+"b"), node("Add", this+"b,"+this, next))
		})
	},
	"reshapes": func(n int) []byte {
		return series(n/4, func(this, next string) []byte {
			return slices.Concat(node("Shape", this, this+"s"), node("Flatten", this, this+"f"), node("Reshape", this+"f,"+this+"s", next))
		})
	},
	"views": func(n int) []byte {
		return series(n/2, func(this, next string) []byte {
			return slices.Concat(node("Transpose", this, this+"t"), node("Flatten", this+"t", next))
		})
	},
	"outputs": func(n int) []byte {
		return series(n, func(this, next string) []byte { return slices.Concat(node("Softmax", this, next), output(next)) })
	},
	"inputs": func(n int) []byte {
		return series(n, func(this, next string) []byte {
			return slices.Concat(input(this+"x", float32Type, 1), node("Add", this+","+this+"x", next))
		})
	},
	"alive": func(n int) []byte {
		names := numbered(n, func(this, _ string) []byte { return text(1, this+"t") })
		return series(n, func(this, next string) []byte {
			return slices.Concat(node("Softmax", this, next), node("Transpose", next, this+"t"))
		}, node("Sum", "", "y", names), output("y"))
	},
	"joined": func(n int) []byte {
		names := numbered(n, func(this, _ string) []byte { return text(1, this) })
		return series(n, func(this, next string) []byte { return node("Softmax", this, next) },
			node("Concat", "", "y", names, intAttribute("axis", 1)), output("y"))
	},
	"branches": func(n int) []byte {
		return series(n/5, func(this, next string) []byte {
			branch := func(name, kind string) []byte { return graphAttribute(name, node(kind, this, "b"), output("b")) }
			return slices.Concat(node("ReduceMax", this, this+"m"), node("IsNaN", this+"m", this+"c"),
				node("If", this+"c", next, branch("then_branch", "Neg"), branch("else_branch", "Tanh")))
		})
	},
}

// growingWide is more of the same. A step that is quadratic shows on these at a fifth of the size.
var growingWide = map[string]func(n int) []byte{
	"siblings": func(n int) []byte {
		return fan(n, func(this, y string) []byte {
			return slices.Concat(zeros(this+"w", float32Type, 4, 1, 32, 1, 1), node("Conv", "x,"+this+"w", y))
		})
	},
	"siblings that cannot merge": func(n int) []byte {
		return fan(n, func(this, y string) []byte {
			return slices.Concat(zeros(this+"w", float32Type, 4, 9, 32, 1, 1), node("Conv", "x,"+this+"w", y))
		})
	},
	"unlike siblings": func(n int) []byte {
		stride := int64(0)
		return fan(n, func(_, y string) []byte {
			stride++
			return node("Conv", "x,w", y, intAttribute("strides", 1, stride))
		}, zeros("w", float32Type, 4, 1, 32, 1, 1))
	},
	"shared weights": func(n int) []byte {
		return series(n, func(this, next string) []byte { return node("MatMul", this+",w", next) },
			zeros("w", float32Type, 4, 3, 3))
	},
	"images that run in bands": func(n int) []byte {
		return model(input("v0", float32Type, 1, 16, 128, 128),
			numbered(n/2, func(this, next string) []byte { return node("MaxPool", this, next, intAttribute("kernel_shape", 1, 1)) }),
			output(fmt.Sprint("v", n/2)))
	},
	"equal parts": func(n int) []byte { return splitInto(n, int64(n), intAttribute("num_outputs", int64(n))) },
	"listed parts": func(n int) []byte {
		return splitInto(n, int64(n), intAttribute("split", slices.Repeat([]int64{1}, n)...))
	},
	"listed parts of a dynamic axis": func(n int) []byte {
		return splitInto(n, -1, intAttribute("split", append(make([]int64, n-1), 1)...))
	},
	"nested concatenations": func(n int) []byte {
		return series(n, func(this, next string) []byte { return node("Concat", this+",v0", next, intAttribute("axis", 1)) })
	},
	"quantised": func(n int) []byte {
		return series(n/3, func(this, next string) []byte {
			return slices.Concat(node("QuantizeLinear", this+",s", this+"q"), node("DequantizeLinear", this+"q,s", this+"d"),
				node("Tanh", this+"d", next))
		}, zeros("s", float32Type, 4))
	},
	"quantised views": func(n int) []byte {
		return model(input("x", float32Type, 2, 3), zeros("s", float32Type, 4), node("QuantizeLinear", "x,s", "v0"),
			numbered(n, func(this, next string) []byte { return slices.Concat(node("Transpose", this, next), output(next)) }))
	},
	"loops": func(n int) []byte {
		return series(n/5, func(this, next string) []byte {
			return node("Loop", "turns,go,"+this, next, graphAttribute("body",
				input("i", int64Type), input("c", boolType), input("in", float32Type, 1, 4, 2, 3),
				node("Tanh", "in", "out"), output("c"), output("out")))
		}, initialiser("turns", int64Type, nil, number(7, 1)), initialiser("go", boolType, nil, number(5, 1)))
	},
	"a wide branch": func(n int) []byte {
		branch := func(name, kind string) []byte {
			return graphAttribute(name, numbered(n/3, func(this, _ string) []byte {
				return slices.Concat(node(kind, this, this+"b"), output(this+"b"))
			}))
		}
		return series(n/3, func(this, next string) []byte { return node("Softmax", this, next) },
			input("c", boolType), node("If", "c", "", branch("then_branch", "Neg"), branch("else_branch", "Tanh"),
				numbered(n/3, func(this, _ string) []byte { return text(2, this+"y") })),
			numbered(n/3, func(this, _ string) []byte { return output(this + "y") }))
	},
	// Each If can be inlined for just as long as the one before it is.
	"dependent branches": func(n int) []byte {
		first := func(name string) []byte {
			return graphAttribute(name, node("NonZero", "x", "z"), node("Shape", "z", "s"), node("Mul", "s,zero", "t"),
				node("Add", "t,one", "b"), output("b"))
		}
		return model(input("x", float32Type, 1), input("c", boolType), integers("zero", 0, 0), integers("one", 1, 1),
			node("If", "c", "v0", first("then_branch"), first("else_branch")),
			numbered(n/10, func(this, next string) []byte {
				branch := func(name string) []byte {
					return graphAttribute(name, node("Abs", this, "a"), node("Reshape", "x,a", "r"), node("Shape", "r", "b"), output("b"))
				}
				return node("If", "c", next, branch("then_branch"), branch("else_branch"))
			}), output(fmt.Sprint("v", n/10)))
	},
	"sizes from data": func(n int) []byte {
		return series(n/3, func(this, next string) []byte {
			return slices.Concat(node("NonZero", this, this+"z"), output(this+"z"), node("Tanh", this, next))
		})
	},
	"sequences": func(n int) []byte {
		const length = 8
		items := strings.Repeat("v0,", length)
		return series(n/4, func(this, next string) []byte {
			return slices.Concat(node("SequenceConstruct", items+this, this+"s"), node("SequenceAt", this+"s,last", this+"e"),
				node("Tanh", this+"e", next))
		}, initialiser("last", int64Type, nil, number(7, length)))
	},
	"a long sequence": func(n int) []byte {
		names := numbered(n/2, func(this, _ string) []byte { return text(1, this) })
		position := int64(0)
		return series(n/2, func(this, next string) []byte { return node("Tanh", this, next) },
			node("SequenceConstruct", "", "s", names), numbered(n/2, func(this, _ string) []byte {
				position++
				return slices.Concat(initialiser(this+"i", int64Type, nil, number(7, position-1)),
					node("SequenceAt", "s,"+this+"i", this+"e"), output(this+"e"))
			}))
	},
}

// fan has n parts that each lead from the input x to an output.
func fan(n int, part func(this, y string) []byte, shared ...[]byte) []byte {
	return model(input("x", float32Type, 1, 32, 2, 2), slices.Concat(shared...), numbered(n, func(this, _ string) []byte {
		return slices.Concat(part(this, this+"y"), output(this+"y"))
	}))
}

// splitInto splits an input of some length into n outputs.
func splitInto(n int, length int64, attribute []byte) []byte {
	names := numbered(n, func(this, _ string) []byte { return text(2, this) })
	return model(input("x", float32Type, length), node("Split", "x", "", names, attribute),
		numbered(n, func(this, _ string) []byte { return output(this) }))
}

// loadAndPlan loads a model and runs it once, with 1 for each dynamic dimension.
func loadAndPlan(t testing.TB, name string, data []byte) {
	m, err := anylane.LoadBytes(data)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	defer m.Close()
	in := anylane.Tensors{}
	for _, p := range m.Inputs() {
		shape := slices.Clone(p.Shape)
		for i, d := range shape {
			shape[i] = max(d, 1)
		}
		in[p.Name] = tensor.New(p.Type, shape...)
	}
	if _, err := m.Run(t.Context(), in); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
}

// series leads from the input v0 through n parts to an output.
func series(n int, part func(this, next string) []byte, after ...[]byte) []byte {
	return model(input("v0", float32Type, 1, 4, 2, 3), numbered(n, part), slices.Concat(after...), output(fmt.Sprint("v", n)))
}

// usualNodes is about what a transformer of twelve layers has.
const usualNodes = 1000

func TestLoadingAndPlanningAllocateInStepWithTheGraph(t *testing.T) {
	checkAllocations(t, growing, usualNodes)
	checkAllocations(t, growingWide, usualNodes/5)
}

func checkAllocations(t *testing.T, graphs map[string]func(n int) []byte, nodes int) {
	for name, make := range graphs {
		var bytes [2]uint64
		for i, n := range []int{nodes, 10 * nodes} {
			var before, after runtime.MemStats
			data := make(n)
			runtime.ReadMemStats(&before)
			loadAndPlan(t, name, data)
			runtime.ReadMemStats(&after)
			bytes[i] = after.TotalAlloc - before.TotalAlloc
		}
		if bytes[1] > 15*bytes[0] {
			t.Errorf("%s: ten times the nodes took %d bytes against %d", name, bytes[1], bytes[0])
		}
	}
}

func allGrowing() map[string]func(n int) []byte {
	all := maps.Clone(growing)
	maps.Copy(all, growingWide)
	return all
}

// BenchmarkGrowth shows the time to load, plan and run, for each node.
func BenchmarkGrowth(b *testing.B) {
	for name, make := range allGrowing() {
		for _, n := range []int{usualNodes, 10 * usualNodes, 50 * usualNodes} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for data := make(n); b.Loop(); {
					loadAndPlan(b, name, data)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/node")
			})
		}
	}
}
