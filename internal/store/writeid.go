package store

import (
	"strconv"
	"strings"
	"sync"

	"jobd/internal/job"
)

// WriteID names a write that may be sent more than once. The write leaves a marker, the companion
// sent:TOKEN, and does nothing if the marker has that number or a higher one.
type WriteID struct {
	Token  string
	Number int64
}

// provedBy reports whether a marker's value, as push.lua writes it, shows that the write has run.
func (id WriteID) provedBy(marker string) bool {
	text, _, numbered := strings.Cut(marker, " ")
	number, _ := strconv.ParseInt(text, 10, 64)
	return !numbered || number >= id.Number
}

// writeIDs lends each running write a token, with that token's next number. A marker is
// then never deleted while a copy of its write could still arrive, and yet a queue has only
// as many markers as there were writes at one time.
type writeIDs struct {
	mu   sync.Mutex
	free []WriteID
}

// TakeWriteID lends an id until ReleaseWriteID.
func (s *Store) TakeWriteID() WriteID {
	ids := &s.writeIDs
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if len(ids.free) == 0 {
		return WriteID{Token: job.NewRef()}
	}
	id := ids.free[len(ids.free)-1]
	ids.free = ids.free[:len(ids.free)-1]
	return WriteID{id.Token, id.Number + 1}
}

// ReleaseWriteID returns an id whose write will not be sent again.
func (s *Store) ReleaseWriteID(id WriteID) {
	ids := &s.writeIDs
	ids.mu.Lock()
	defer ids.mu.Unlock()
	ids.free = append(ids.free, id)
}
