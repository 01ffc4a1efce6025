package cli

import (
	"fmt"
	"strings"

	"jobd/internal/admin"
	"jobd/internal/plaintext"
)

// progressLine is a bar if the share is known, and then some words.
func progressLine(p admin.Progress, words string) string {
	const width = 20
	if words = withPercent(p, printable(words, "")); p.Share == nil {
		return words
	}
	full := min(max(p.Percent(), 0), 100) * width / 100
	return "[" + strings.Repeat("#", full) + strings.Repeat("-", width-full) + "] " + words
}

func withPercent(p admin.Progress, words string) string {
	switch {
	case p.Share == nil:
		return words
	case words == "":
		return fmt.Sprintf("%d%%", p.Percent())
	}
	return fmt.Sprintf("%d%%, %s", p.Percent(), words)
}

// detail fits a job's progress in a cell.
func detail(p admin.Progress, words string) string { return withPercent(p, plaintext.Clip(words, 60)) }

// drawCensus gives the children's counts on one line, and then a line for each hold on their queues.
func drawCensus(c *admin.Census) []string {
	var tallies []string
	for _, t := range c.Tallies {
		tallies = append(tallies, strings.TrimSpace(fmt.Sprintf("%s %d %s", t.Bound, t.Count, t.Status)))
	}
	lines := []string{strings.Join(tallies, ", ")}
	for _, hold := range c.Holds {
		lines = append(lines, "queue "+hold.Queue+": "+hold.Message)
	}
	return lines
}

// drawChildren gives the lines that go under a job: its children's counts, and each branch with its own.
func drawChildren(t *admin.Tree) []string {
	if t.Census == nil {
		return nil
	}
	lines := drawCensus(t.Census)
	for i, child := range t.Branches {
		first, rest := "├─ ", "│  "
		if i == len(t.Branches)-1 && t.Omitted() == 0 {
			first, rest = "└─ ", "   "
		}
		lines = append(lines, first+drawNode(child))
		for _, line := range drawChildren(child) {
			lines = append(lines, rest+line)
		}
	}
	if t.Omitted() > 0 {
		lines = append(lines, fmt.Sprintf("└─ %d more: jobd jobs children %s %s", t.Omitted(), t.Queue, t.Ref))
	}
	return lines
}

func drawNode(t *admin.Tree) string {
	name := plaintext.Clip(t.Name, 80)
	if t.Stage {
		name = fmt.Sprintf("%s (a stage of child %d)", name, t.Index)
	}
	line := name + " on " + t.Queue + ": " + t.Status
	for _, part := range []string{detail(t.Progress, t.Detail), gist(t.Error)} {
		if part != "" {
			line += ", " + part
		}
	}
	return printable(line, "")
}
