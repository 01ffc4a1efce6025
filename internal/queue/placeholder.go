package queue

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"

	"jobd/internal/job"
)

// placeholderExcerpt is how much of each end of its entry a placeholder has.
const placeholderExcerpt = 512

var (
	placeholderHeader = regexp.MustCompile(`^\x00jobd:oversized (\d{1,12}) [0-9a-f]{40}\n`)
	// lastQueue finds "queue" among the members that follow a large payload.
	lastQueue = regexp.MustCompile(`[,{]\s*("queue"\s*:\s*"[^"]*")[^{}\[\]]*}\s*$`)
)

// placeholder is what placeholder.lua sends in place of an entry that is too large to fetch.
type placeholder struct {
	size       int
	head, tail []byte
}

func readPlaceholder(entry []byte) (placeholder, bool) {
	if !bytes.HasPrefix(entry, []byte{0}) {
		return placeholder{}, false
	}
	m := placeholderHeader.FindSubmatch(entry)
	if m == nil || len(entry) != len(m[0])+2*placeholderExcerpt {
		return placeholder{}, false
	}
	size, _ := strconv.Atoi(string(m[1])) // it is at most 12 digits
	ends := entry[len(m[0]):]
	return placeholder{size, ends[:placeholderExcerpt], ends[placeholderExcerpt:]}, true
}

func (s placeholder) reason() string {
	return fmt.Sprintf("the entry has %d bytes, which is over the limit of %d MiB, so jobd reads only its start: store the data elsewhere and push a reference to it",
		s.size, job.MaxSize>>20)
}

// IsPlaceholder reports whether a script sent this in place of an entry that is too large to fetch.
func IsPlaceholder(entry []byte) bool {
	_, ok := readPlaceholder(entry)
	return ok
}

// Describe is job.Describe for an entry or a placeholder, of which it gives the size and the first bytes.
func Describe(entry []byte) job.Summary {
	if s, ok := readPlaceholder(entry); ok {
		return job.Summary{Job: &job.Job{LastError: s.reason()}, Malformed: true, Raw: s.head}
	}
	return job.Describe(entry)
}

// NameFromEntry is job.QueueOf for an entry or a placeholder.
func NameFromEntry(entry []byte) string {
	s, ok := readPlaceholder(entry)
	if !ok {
		return job.QueueOf(entry)
	}
	if m := lastQueue.FindSubmatch(s.tail); m != nil {
		return job.QueueOf(fmt.Appendf(nil, "{%s}", m[1]))
	}
	return job.QueueOf(s.head)
}
