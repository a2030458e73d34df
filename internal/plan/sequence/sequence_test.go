package sequence

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

func unlimitedStore() *Store { return NewStore(func(float64) error { return nil }) }

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func noise(random *rand.Rand, typ tensor.Type, shape ...int) *tensor.Tensor {
	t := tensor.New(typ, shape...)
	for i := range t.Bytes() {
		t.Bytes()[i] = byte(random.Uint32())
	}
	return t
}

func expectSame(t *testing.T, shape []int, data []byte, want *tensor.Tensor) {
	t.Helper()
	if !slices.Equal(shape, want.Shape()) || !bytes.Equal(data, want.Bytes()) {
		t.Fatalf("got %v %v, want %v %v", shape, data, want, want.Bytes())
	}
}

func isBalanced(s *Store, t tree) bool {
	if t == empty {
		return true
	}
	n := s.nodes[t]
	left, right := s.weight(n.left), s.weight(n.right)
	return max(left, right) <= mostImbalance*min(left, right) && isBalanced(s, n.left) && isBalanced(s, n.right)
}

func TestSequencesThatShareElementsStayIndependent(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), unlimitedStore()
	for range 3 {
		s.Reset()
		var got [4]Sequence
		var want [4][]*tensor.Tensor
		for i := range got {
			got[i].Clear(s)
		}

		for range 1500 {
			from, to := random.IntN(len(got)), random.IntN(len(got))
			got[to].Set(&got[from])
			want[to] = slices.Clone(want[from])
			length := len(want[to])
			at := oneOf(random, 0, length, random.IntN(length+1))
			if at < length && random.IntN(3) == 0 {
				succeed(t, got[to].Erase(at))
				want[to] = slices.Delete(want[to], at, at+1)
			} else {
				element := noise(random, tensor.Uint8, oneOf(random, nil, []int{3}, []int{random.IntN(40), 3})...)
				succeed(t, got[to].Insert(at, element))
				want[to] = slices.Insert(want[to], at, element)
			}

			i := random.IntN(len(got))
			if got[i].Len() != len(want[i]) || !isBalanced(s, got[i].tree()) {
				t.Fatalf("a tree has %d elements for %d, or is out of balance", got[i].Len(), len(want[i]))
			}
			for j := random.IntN(7); j < len(want[i]); j += 7 {
				shape, data := got[i].At(j)
				expectSame(t, shape, data, want[i][j])
			}
		}
	}
}

func TestAQueueTakesTheMemoryOfItsLength(t *testing.T) {
	s, element := unlimitedStore(), tensor.New(tensor.Float32, 100)
	var queue, earlier Sequence
	queue.Clear(s)
	for range 2000 {
		earlier.Set(&queue)
		succeed(t, queue.Insert(queue.Len(), element))
		if queue.Len() > 10 {
			succeed(t, queue.Erase(0))
		}
	}
	if len(s.nodes) > 30 || len(s.heap)*wordBytes > 20*len(element.Bytes()) {
		t.Errorf("ten elements take %d nodes and %d words", len(s.nodes), len(s.heap))
	}
}

func TestSplitAndJoinAgreeWithTheReference(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), unlimitedStore()
	one := tensor.Of([]int64{1})
	splits := []*tensor.Tensor{one, tensor.Of([]int64{2}), tensor.Of([]int64{1 << 62}), tensor.Of([]int64{0}),
		tensor.Of([]int64{2, 0, 3}, 3), tensor.Of([]int64{6, -1}, 2), tensor.New(tensor.Int64, 0)}
	for range 2000 {
		shape := make([]int, 1+random.IntN(3))
		for i := range shape {
			shape[i] = oneOf(random, 0, 1, 2, 5, 5, 5)
		}
		x := noise(random, oneOf(random, tensor.Uint8, tensor.Float32, tensor.Int64), shape...)
		lengths := oneOf(random, splits...)
		split := ops.SplitToSequence{Axis: random.IntN(5) - 2, DropAxis: lengths == one && random.IntN(2) == 0}
		join := ops.ConcatFromSequence{
			Axis: random.IntN(5) - 2, NewAxis: random.IntN(2) == 0, Element: ir.Info{Type: x.Type(), Unranked: true},
		}
		want, wantErr := ref.Eval(t.Context(), split, x, lengths)
		if wantErr == nil {
			want, wantErr = ref.Eval(t.Context(), join, want...)
		}

		var q Sequence
		s.Reset()
		err := q.Split(t.Context(), s, split, x, lengths)
		if err == nil {
			shape, err = q.JoinedShape(nil, join.Axis, join.NewAxis)
		}
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("%+v and %+v of %v: got the error %v, want %v", split, join, x, err, wantErr)
		}
		if err == nil {
			got := noise(random, x.Type(), shape...)
			succeed(t, q.Join(t.Context(), got, join.Axis))
			expectSame(t, got.Shape(), got.Bytes(), want[0])
		}
	}
}

func TestSplitAndJoinStopWithTheirContext(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	s, x, one := unlimitedStore(), tensor.New(tensor.Uint8, 8, 1<<18), tensor.Of([]int64{1})
	var q Sequence
	succeed(t, q.Split(t.Context(), s, ops.SplitToSequence{}, x, one))
	for _, err := range []error{q.Join(ended, x, 0), q.Split(ended, s, ops.SplitToSequence{}, x, one)} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}
