package vector

import "github.com/anylane/anylane/internal/cpu/kernel"

// Split fills a panel from rows of Lanes complex numbers.
func (f *Fourier[T]) Split(panel []T, from Strided[T]) {
	size := 2 * f.Lanes
	count := len(panel) / size
	rows := from.rows(count, size)
	if f.kernels != nil {
		p := f.aim(count, panel, rows, nil)
		p.inStep = from.Pitch * f.width()
		f.kernels.split(p)
		return
	}
	for i := range count {
		for lane := range f.Lanes {
			get(rows, i*from.Pitch+2*lane, 1).put(panel, i*size+lane, f.Lanes)
		}
	}
}

// Join undoes Split.
func (f *Fourier[T]) Join(to Strided[T], panel []T) {
	size := 2 * f.Lanes
	count := len(panel) / size
	rows := to.rows(count, size)
	if f.kernels != nil {
		p := f.aim(count, rows, panel, nil)
		p.outStep = to.Pitch * f.width()
		f.kernels.join(p)
		return
	}
	for i := range count {
		for lane := range f.Lanes {
			get(panel, i*size+lane, f.Lanes).put(rows, i*to.Pitch+2*lane, 1)
		}
	}
}

// CopyRows copies so many rows of Lanes real numbers. It multiplies them by 1, and so may flush those that are denormal.
func (f *Fourier[T]) CopyRows(out, in Strided[T], rows int) {
	f.one[0] = 1
	f.Weigh(out, in, rows, f.one[:], 0)
}

// Lines is a run of real numbers for each lane.
type Lines[T Real] struct {
	Data   []T
	Starts [MostLanes]int
	Length int
}

// TransposesInAssembly reports whether Gather and Scatter do, for lines of a length.
func (f *Fourier[T]) TransposesInAssembly(length int) bool {
	return f.kernels != nil && length >= f.quad()
}

// quad returns the numbers in 16 bytes, which the assembly takes from a line at a time.
func (f *Fourier[T]) quad() int { return 16 / f.width() }

// aimAtLines checks the lines, and notes their offsets for the assembly.
func (f *Fourier[T]) aimAtLines(l *Lines[T]) {
	for lane, start := range l.Starts[:f.Lanes] {
		exactly(l.Data[start:], l.Length)
		f.offsets[lane] = start * f.width()
	}
}

// Gather sets each lane of some rows to its line.
func (f *Fourier[T]) Gather(to Strided[T], l *Lines[T]) {
	rows := to.rows(l.Length, f.Lanes)
	f.aimAtLines(l)
	if !f.TransposesInAssembly(l.Length) {
		for lane, start := range l.Starts[:f.Lanes] {
			for i, v := range l.Data[start:][:l.Length] {
				rows[i*to.Pitch+lane] = v
			}
		}
		return
	}

	for _, part := range wholeBlocks(l.Length, f.quad()) {
		if part.count > 0 {
			p := f.aim(part.count/f.quad(), rows[part.first*to.Pitch:], l.Data[part.first:], nil)
			p.factors, p.outStep = kernel.Address(f.offsets[:]), to.Pitch*f.width()
			f.kernels.gather(p)
		}
	}
}

// Scatter undoes Gather. Of several lanes whose lines have the same start, it keeps the first.
func (f *Fourier[T]) Scatter(l *Lines[T], from Strided[T]) {
	rows := from.rows(l.Length, f.Lanes)
	f.aimAtLines(l)
	if !f.TransposesInAssembly(l.Length) {
		for lane := f.Lanes - 1; lane >= 0; lane-- {
			line := l.Data[l.Starts[lane]:][:l.Length]
			for i := range line {
				line[i] = rows[i*from.Pitch+lane]
			}
		}
		return
	}

	for _, part := range wholeBlocks(l.Length, f.quad()) {
		if part.count > 0 {
			p := f.aim(part.count/f.quad(), l.Data[part.first:], rows[part.first*from.Pitch:], nil)
			p.factors, p.inStep = kernel.Address(f.offsets[:]), from.Pitch*f.width()
			f.kernels.scatter(p)
		}
	}
}
