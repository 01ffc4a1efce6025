package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// bound is a target for a figure.
type bound struct {
	sign  string // empty if there is no target
	limit float64
}

var none bound

func atLeast(limit float64) bound { return bound{"≥", limit} }
func atMost(limit float64) bound  { return bound{"≤", limit} }

func (b bound) holds(value float64) bool {
	return b == none || b.sign == "≥" && value >= b.limit || b.sign == "≤" && value <= b.limit
}

// cell shows the target, and one of two words for how the value compares.
func (b bound) cell(value float64, unit, short string) string {
	if b == none {
		return ""
	}
	mark := short
	if b.holds(value) {
		mark = "met"
	}
	return fmt.Sprintf("%s %g%s: %s", b.sign, b.limit, unit, mark)
}

type figure struct {
	name, unit string
	must, aim  bound
	samples    []float64
}

// A detail is a further column of a table of rates. Every line of that table has the same ones.
type detail struct {
	heading string
	value   float64
}

type drainLine struct {
	table, name string
	samples     []drained
}

// column is one measure from each round.
func (l *drainLine) column(measure func(drained) float64) (values []float64) {
	for _, d := range l.samples {
		values = append(values, measure(d))
	}
	return values
}

// report gathers a sample from each round, and keeps lines in the order of their first.
type report struct {
	figures []*figure
	drains  []*drainLine
}

// figure adds a sample to the table of targets.
func (r *report) figure(name, unit string, value float64, must, aim bound) {
	i := slices.IndexFunc(r.figures, func(f *figure) bool { return f.name == name })
	if i < 0 {
		i, r.figures = len(r.figures), append(r.figures, &figure{name: name, unit: unit, must: must, aim: aim})
	}
	r.figures[i].samples = append(r.figures[i].samples, value)
}

// drain adds a sample to a table of rates.
func (r *report) drain(table, name string, d drained) {
	i := slices.IndexFunc(r.drains, func(l *drainLine) bool { return l.table == table && l.name == name })
	if i < 0 {
		i, r.drains = len(r.drains), append(r.drains, &drainLine{table: table, name: name})
	}
	r.drains[i].samples = append(r.drains[i].samples, d)
}

// missed names the figures whose median misses its required target.
func (r *report) missed() (names []string) {
	for _, f := range r.figures {
		if !f.must.holds(median(f.samples)) {
			names = append(names, f.name)
		}
	}
	return names
}

func (r *report) print(w io.Writer) {
	if len(r.figures) > 0 {
		fmt.Fprint(w, "\n| Measure | Result | Required | Aim |\n|---|--:|---|---|\n")
	}
	for _, f := range r.figures {
		value := median(f.samples)
		fmt.Fprintf(w, "| %s | %s%s | %s | %s |\n", f.name, number(value), f.unit,
			f.must.cell(value, f.unit, "**MISSED**"), f.aim.cell(value, f.unit, "short"))
	}
	table := ""
	for _, d := range r.drains {
		if d.table != table {
			table = d.table
			d.printHeadings(w)
		}
		d.print(w)
	}
}

func (l *drainLine) printHeadings(w io.Writer) {
	details := l.samples[0].details
	fmt.Fprintf(w, "\n| %s | Jobs/s | Slowest to fastest round | The store's CPU for each job |", l.table)
	for _, d := range details {
		fmt.Fprintf(w, " %s |", d.heading)
	}
	fmt.Fprintf(w, "\n|---|%s\n", strings.Repeat("--:|", 3+len(details)))
}

func (l *drainLine) print(w io.Writer) {
	rates, cpu := l.column(func(d drained) float64 { return d.rate }), ""
	if used := median(l.column(func(d drained) float64 { return d.redisCPU })); used > 0 {
		cpu = number(used) + " µs"
	}
	fmt.Fprintf(w, "| %s | %s | %s–%s | %s |", l.name, number(median(rates)), number(slices.Min(rates)), number(slices.Max(rates)), cpu)
	for i := range l.samples[0].details {
		fmt.Fprintf(w, " %s |", number(median(l.column(func(d drained) float64 { return d.details[i].value }))))
	}
	fmt.Fprintln(w)
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// number has three significant digits and at most four decimals below 100, and is whole and grouped from there.
func number(value float64) string {
	if value < 100 {
		return strconv.FormatFloat(math.Round(value*1e4)/1e4, 'g', 3, 64)
	}
	return english.Sprintf("%.0f", value)
}

var english = message.NewPrinter(language.English)
