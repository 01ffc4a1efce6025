// Package lazyregexp compiles regular expressions at their first use, so that a command does not pay for them all as it starts.
package lazyregexp

import (
	"regexp"
	"sync"
)

var all []func() *regexp.Regexp

// New is regexp.MustCompile for a package's variable, whose value compiles the expression when it is first called.
func New(expression string) func() *regexp.Regexp {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	all = append(all, compile)
	return compile
}

// All lists what New has returned, so that a test can compile each.
func All() []func() *regexp.Regexp { return all }
