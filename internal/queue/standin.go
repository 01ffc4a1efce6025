package queue

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"

	"jobd/internal/job"
)

// standInExcerpt is how much of each end of its entry a stand-in has.
const standInExcerpt = 512

var (
	standInHeader = regexp.MustCompile(`^\x00jobd:oversized (\d{1,12}) [0-9a-f]{40}\n`)
	// lastQueue finds "queue" among the members that follow a large payload.
	lastQueue = regexp.MustCompile(`[,{]\s*("queue"\s*:\s*"[^"]*")[^{}\[\]]*}\s*$`)
)

// standIn is what standin.lua sends in place of an entry that is too large to fetch.
type standIn struct {
	size       int
	head, tail []byte
}

func readStandIn(entry []byte) (standIn, bool) {
	if !bytes.HasPrefix(entry, []byte{0}) {
		return standIn{}, false
	}
	m := standInHeader.FindSubmatch(entry)
	if m == nil || len(entry) != len(m[0])+2*standInExcerpt {
		return standIn{}, false
	}
	size, _ := strconv.Atoi(string(m[1])) // it is at most 12 digits
	ends := entry[len(m[0]):]
	return standIn{size, ends[:standInExcerpt], ends[standInExcerpt:]}, true
}

func (s standIn) reason() string {
	return fmt.Sprintf("the entry has %d bytes, which is over the limit of %d MiB, so jobd reads only its start: store the data elsewhere and push a reference to it",
		s.size, job.MaxSize>>20)
}

// Oversized reports whether the entry is too large to fetch, so that Entry is a stand-in.
func (i Item) Oversized() bool {
	_, ok := readStandIn(i.Entry)
	return ok
}

// Describe is job.Describe for an item. An oversized entry is described by its size and its first bytes.
func (i Item) Describe() job.Summary {
	if s, ok := readStandIn(i.Entry); ok {
		return job.Summary{Job: &job.Job{LastError: s.reason()}, Malformed: true, Raw: s.head}
	}
	return job.Describe(i.Entry)
}

// queueOf is job.QueueOf for an entry or a stand-in.
func queueOf(entry []byte) string {
	s, ok := readStandIn(entry)
	if !ok {
		return job.QueueOf(entry)
	}
	if m := lastQueue.FindSubmatch(s.tail); m != nil {
		return job.QueueOf(fmt.Appendf(nil, "{%s}", m[1]))
	}
	return job.QueueOf(s.head)
}
