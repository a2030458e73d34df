package onnx_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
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

// series leads from the input v0 through n parts to an output.
func series(n int, part func(this, next string) []byte, after ...[]byte) []byte {
	return model(input("v0", float32Type, 1, 4, 2, 3), numbered(n, part), slices.Concat(after...), output(fmt.Sprint("v", n)))
}

// usualNodes is about what a transformer of twelve layers has.
const usualNodes = 1000

func TestLoadingAndPlanningAllocateInStepWithTheGraph(t *testing.T) {
	for name, make := range growing {
		var bytes [2]uint64
		for i, n := range []int{usualNodes, 10 * usualNodes} {
			var before, after runtime.MemStats
			data := make(n)
			runtime.ReadMemStats(&before)
			if err := loadAndRun(t, data); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			runtime.ReadMemStats(&after)
			bytes[i] = after.TotalAlloc - before.TotalAlloc
		}
		if bytes[1] > 15*bytes[0] {
			t.Errorf("%s: ten times the nodes took %d bytes against %d", name, bytes[1], bytes[0])
		}
	}
}

// BenchmarkGrowth shows the time to load, plan and run, for each node.
func BenchmarkGrowth(b *testing.B) {
	for name, make := range growing {
		for _, n := range []int{usualNodes, 10 * usualNodes, 50 * usualNodes} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for data := make(n); b.Loop(); {
					if err := loadAndRun(b, data); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/node")
			})
		}
	}
}
