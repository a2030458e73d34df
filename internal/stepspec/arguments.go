package stepspec

import (
	"errors"
	"fmt"
	"image"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane/vision"
)

// arguments are what follows the name of a step. They keep the first mistake.
type arguments struct {
	fields    []string
	checkSize func(image.Point) error
	err       error
}

func (a *arguments) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (a *arguments) next() (field string) {
	if len(a.fields) == 0 {
		a.fail(errors.New("a part is missing"))
		return ""
	}
	field, a.fields = a.fields[0], a.fields[1:]
	return field
}

func (a *arguments) parseInteger(text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		a.fail(fmt.Errorf("%q is not a whole number below 2³¹", text))
	}
	return int(n)
}

func (a *arguments) integer() int { return a.parseInteger(a.next()) }

func (a *arguments) pair(separator string) image.Point {
	field := a.next()
	x, y, found := strings.Cut(field, separator)
	if !found {
		a.fail(fmt.Errorf("%q is not two numbers with %q between them", field, separator))
	}
	return image.Pt(a.parseInteger(x), a.parseInteger(y))
}

func (a *arguments) size() image.Point {
	size := a.pair("x")
	a.fail(a.checkSize(size))
	if a.err != nil {
		return image.Point{}
	}
	return size
}

// numbers reads a list of n. After a mistake it returns at least 6, the most that any step indexes.
func (a *arguments) numbers(n int) (list []float64) {
	for field := range strings.SplitSeq(a.next(), ",") {
		value, err := ParseNumber(field)
		list = append(list, value)
		a.fail(err)
	}
	if len(list) != n {
		a.fail(fmt.Errorf("got %d numbers, expected %d", len(list), n))
		return make([]float64, 6)
	}
	return list
}

func (a *arguments) method() vision.Method {
	return keyword(a, map[string]vision.Method{
		"nearest": vision.Nearest, "bilinear": vision.Bilinear, "area": vision.Area, "antialiased": vision.Antialiased,
		"bicubic": vision.Bicubic,
	}, "bilinear")
}

// keyword reads one of the keys of meanings. Unless usual is "", the field may be left out and then means that key.
func keyword[T any](a *arguments, meanings map[string]T, usual string) T {
	if usual != "" && (len(a.fields) == 0 || strings.IndexAny(a.fields[0], "0123456789") == 0) {
		return meanings[usual]
	}
	field := a.next()
	meaning, ok := meanings[field]
	if !ok {
		a.fail(fmt.Errorf("%q is not one of %s", field, strings.Join(slices.Sorted(maps.Keys(meanings)), ", ")))
	}
	return meaning
}

// ParseNumber reads a finite number, or a fraction such as 1/127.5.
func ParseNumber(text string) (float64, error) {
	numerator, denominator, isFraction := strings.Cut(strings.TrimSpace(text), "/")
	if !isFraction {
		denominator = "1"
	}
	a, errA := strconv.ParseFloat(numerator, 64)
	b, errB := strconv.ParseFloat(denominator, 64)
	if errA != nil || errB != nil || math.IsNaN(a/b) || math.IsInf(a/b, 0) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	return a / b, nil
}
