module github.com/anylane/anylane

go 1.26.0
