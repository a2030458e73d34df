package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

const (
	unrelatedHeader = "the header does more than make the value that it tests: move the statement to its own line"
	indexedLiteral  = "a literal is indexed in place: use an if, a switch or a named table"
)

type finding struct {
	position token.Pos
	message  string
}

func checkFile(file *ast.File) []finding {
	var findings []finding
	checkHeader := func(init ast.Stmt, tests []ast.Node) {
		if init != nil && !makesTestedValue(init, tests) {
			findings = append(findings, finding{init.Pos(), unrelatedHeader})
		}
	}
	checkIndexed := func(operand ast.Expr) {
		if _, isLiteral := ast.Unparen(operand).(*ast.CompositeLit); isLiteral {
			findings = append(findings, finding{operand.Pos(), indexedLiteral})
		}
	}

	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.IfStmt:
			checkHeader(node.Init, conditions(node))
		case *ast.SwitchStmt:
			checkHeader(node.Init, tagAndCases(node))
		case *ast.TypeSwitchStmt:
			checkHeader(node.Init, []ast.Node{node.Assign})
		case *ast.IndexExpr:
			checkIndexed(node.X)
		case *ast.SliceExpr:
			checkIndexed(node.X)
		}
	}
	return findings
}

// conditions returns the condition of an if, and that of each else-if after it.
func conditions(statement *ast.IfStmt) []ast.Node {
	var tests []ast.Node
	for statement != nil {
		tests = append(tests, statement.Cond)
		statement, _ = statement.Else.(*ast.IfStmt)
	}
	return tests
}

func tagAndCases(statement *ast.SwitchStmt) []ast.Node {
	var tests []ast.Node
	if statement.Tag != nil {
		tests = append(tests, statement.Tag)
	}
	for _, clause := range statement.Body.List {
		for _, expression := range clause.(*ast.CaseClause).List {
			tests = append(tests, expression)
		}
	}
	return tests
}

// makesTestedValue reports whether init is an assignment, each of whose right-hand expressions makes a value that is tested.
// A call with several results is one expression, so that testing one result, such as its error, is enough.
func makesTestedValue(init ast.Stmt, tests []ast.Node) bool {
	tested := func(target ast.Expr) bool {
		return slices.ContainsFunc(tests, func(test ast.Node) bool { return mentions(test, types.ExprString(target)) })
	}

	switch init := init.(type) {
	case *ast.IncDecStmt:
		return tested(init.X)
	case *ast.AssignStmt:
		if len(init.Rhs) == 1 {
			return slices.ContainsFunc(init.Lhs, tested)
		}
		return !slices.ContainsFunc(init.Lhs, func(target ast.Expr) bool { return !tested(target) })
	}
	return false
}

// mentions reports whether target is written within node. The field in x.n is not a mention of the variable n.
func mentions(node ast.Node, target string) bool {
	found := false
	ast.Inspect(node, func(node ast.Node) bool {
		if expression, ok := node.(ast.Expr); ok && types.ExprString(expression) == target {
			found = true
		}
		if selector, ok := node.(*ast.SelectorExpr); ok {
			found = found || mentions(selector.X, target)
			return false
		}
		return !found
	})
	return found
}
