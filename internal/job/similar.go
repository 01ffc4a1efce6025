package job

import (
	"strings"

	"jobd/internal/lazyregexp"
)

var separators = lazyregexp.New(`[^\pL\pN]+`)

// SimilarQueue returns the one of queues that differs from name only in case or punctuation, or "".
func SimilarQueue(name string, queues []string) string {
	bare, similar := separators().ReplaceAllString(name, ""), ""
	for _, other := range queues {
		if other == name {
			return ""
		}
		if similar == "" && strings.EqualFold(bare, separators().ReplaceAllString(other, "")) {
			similar = other
		}
	}
	return similar
}

// RenameFix is the advice for a list whose name no queue can have.
func RenameFix(name string, queues []string) string {
	if similar := SimilarQueue(name, queues); similar != "" {
		return "push to " + similar + " instead, and move the entries there with LMOVE"
	}
	return `name the queue with only letters, digits, "_", "-" and ".", as in mail-high, and move the entries there with LMOVE`
}
