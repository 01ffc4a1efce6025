package admin

import (
	"cmp"
	"context"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobd/internal/queue"
)

// maxGroups bounds the memory of Groups. Further kinds of error are only counted.
const maxGroups = 1000

// Group is the dead jobs whose errors differ only in numbers, ids and addresses.
type Group struct {
	// ID selects the group in a Filter.
	ID    string `json:"id"`
	Count int    `json:"count"`
	// Error is the newest job's.
	Error  string    `json:"error"`
	Newest time.Time `json:"newest,omitzero"`
	Oldest time.Time `json:"oldest,omitzero"`
}

// Groups counts the dead jobs that f selects by their error, the largest group
// first. others is how many jobs are in none of them.
func Groups(ctx context.Context, q *queue.Queue, f Filter) (groups []Group, others int, err error) {
	found := map[string]Group{}
	err = List(ctx, q, Dead, f, func(j Job) error {
		id := groupOf(j.Job.LastError)
		g, known := found[id]
		if !known && len(found) == maxGroups {
			others++
			return nil
		}
		if !known {
			g = Group{ID: id, Error: j.Job.LastError, Newest: j.Job.DeadLetteredAt}
		}
		g.Count, g.Oldest = g.Count+1, j.Job.DeadLetteredAt
		found[id] = g
		return nil
	})
	return slices.SortedFunc(maps.Values(found), func(a, b Group) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.ID, b.ID))
	}), others, err
}

// groupOf hashes an error without the words that name one case of it. A status
// or an error code says what kind of error it is, and stays.
func groupOf(text string) string {
	hash, before := fnv.New64a(), ""
	for word := range strings.FieldsSeq(text) {
		isCode := len(word) <= 5 && slices.ContainsFunc([]string{"status", "HTTP", "code", "errno", "[errno", "answered"},
			func(label string) bool { return strings.EqualFold(strings.TrimSuffix(before, ":"), label) })
		if before = word; !isCode && strings.ContainsAny(word, "0123456789@") {
			word = "#"
		}
		_, _ = hash.Write([]byte(word + " "))
	}
	return strconv.FormatUint(hash.Sum64(), 36)
}
