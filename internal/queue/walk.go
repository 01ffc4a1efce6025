package queue

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"jobd/internal/job"
)

// pager sizes the reads of a shelf whose entries may be of any size. page.lua bounds
// its reply in any case; this spares Redis from reading far past that bound.
type pager struct{ size int }

func (p *pager) next() int { return cmp.Or(p.size, 16) }

func (p *pager) saw(items []Item) {
	largest := 1
	for i := range items {
		largest = max(largest, len(items[i].Entry))
	}
	p.size = max(1, min(2*p.next(), MaxBatchBytes/largest, 500))
}

// A pageVisitor gets a shelf's entries in order. It returns the places in the page
// of those that it has removed, in order.
type pageVisitor func(page []Item) (removed []int, err error)

// walk reads a shelf in the order in which its jobs would leave it. It ends even if jobs keep coming.
func (s shelf) walk(ctx context.Context, state State, visit pageVisitor) error {
	if s.sorted {
		return s.walkSorted(ctx, state, visit)
	}
	if s.name != "" {
		return s.walkCompanion(ctx, state, visit)
	}
	return s.walkQueue(ctx, state, visit)
}

// walkQueue reads the queue's own list, up to the entry that was its last at the start.
func (s shelf) walkQueue(ctx context.Context, state State, visit pageVisitor) error {
	r, err := s.call(ctx, pageScript, s.name, false, 1, -1)
	if err != nil || len(r.list(3)) == 0 {
		return err
	}
	last, end := r.list(3).bytes(0), r.int(2)
	// Each job that is put back at the front moves the last entry one position on. Equal
	// entries that arrive later look the same, so it is followed only as far as it can
	// have moved: by the jobs that were out at the start, and those claimed since.
	position, reach, taken := 0, end+MaxBatch, r.int(0)-r.int(1)
	for range maxExtensions {
		removed := 0
		at, err := s.readQueue(ctx, state, position, end, func(page []Item, _ int) error {
			gone, err := visit(page) // removals count as taken, so positions stay
			removed += len(gone)
			return err
		})
		if err != nil || at.position < end {
			return err
		}
		position, reach, taken = at.position, reach+max(0, at.taken-taken-removed), at.taken
		_, err = s.readQueue(ctx, state, position, reach, func(page []Item, first int) error {
			for i := range page {
				if bytes.Equal(page[i].Entry, last) {
					end = first + i + 1
				}
			}
			return nil
		})
		if err != nil || end <= position {
			return err
		}
	}
	return nil
}

// maxExtensions is how often a walk follows the queue's last entry.
const maxExtensions = 8

// progress is how far a read of the queue got, and how many jobs had ever been taken from it at its last page.
type progress struct{ position, taken int }

// readQueue calls visit with each page between two positions, and with the page's own position.
func (s shelf) readQueue(ctx context.Context, state State, from, to int, visit func(page []Item, first int) error) (progress, error) {
	at := progress{position: from}
	for pages := (pager{}); at.position < to; {
		r, err := s.call(ctx, pageScript, s.name, false, min(pages.next(), to-at.position), at.position)
		if err != nil {
			return at, err
		}
		at = progress{r.int(0), r.int(0) - r.int(1)}
		page := s.listPage(r, state, to-at.position)
		if len(page) == 0 {
			break
		}
		if err := visit(page, at.position); err != nil {
			return at, err
		}
		pages.saw(page)
		at.position += len(page)
	}
	return at, nil
}

// listPage reads up to limit entries of page.lua's reply for a list.
func (s shelf) listPage(r reply, state State, limit int) []Item {
	entries := r.list(3)
	page := make([]Item, max(0, min(len(entries), limit)))
	for i := range page {
		page[i] = Item{Entry: entries.bytes(i), State: state, Instance: s.instance, index: r.int(1) + i}
	}
	return page
}

// walkCompanion reads a list that keeps no count of what has left it, so each page
// starts after the last entry that stayed.
func (s shelf) walkCompanion(ctx context.Context, state State, visit pageVisitor) error {
	var pages pager
	var anchor []byte
	for index, left, calls := 0, 1, 0; left > 0; calls++ {
		r, err := s.call(ctx, pageScript, s.name, false, pages.next(), index, anchor)
		if err != nil {
			return err
		}
		if calls == 0 {
			left = r.int(2)
			if s.instance != "" { // leave room for starting over
				left = 4*left + MaxBatch
			} else if s.isLane() { // and for jobs that are put back at the front
				left += MaxBatch
			}
		}
		page := s.listPage(r, state, left)
		if len(page) == 0 {
			return nil
		}
		removed, err := visit(page)
		if err != nil {
			return err
		}
		pages.saw(page)
		if index, left = r.int(1)+len(page)-len(removed), left-len(page); r.int(1)+len(page) == r.int(2) {
			return nil
		}
		if item, ok := lastKept(page, removed); ok {
			anchor = item.Entry
		}
	}
	return nil
}

func lastKept(page []Item, removed []int) (Item, bool) {
	for i, item := range slices.Backward(page) {
		if _, gone := slices.BinarySearch(removed, i); !gone {
			return item, true
		}
	}
	return Item{}, false
}

func (s shelf) walkSorted(ctx context.Context, state State, visit pageVisitor) error {
	var pages pager
	var anchor Item
	for seen, limit := 0, 1; seen < limit; {
		r, err := s.call(ctx, pageScript, s.name, true, pages.next(), anchor.Entry, anchor.score, anchor.index)
		if err != nil || len(r.list(2)) == 0 {
			return err
		}
		if seen == 0 {
			limit = 2*r.int(0) + MaxBatch // retries may be added ahead of the last entry
		}
		pairs := r.list(2)
		page := make([]Item, len(pairs)/2)
		for i := range page {
			score := pairs.text(2*i + 1)
			page[i] = Item{Entry: pairs.bytes(2 * i), State: state, Due: dueAt(score), index: r.int(1) + i, score: score}
		}
		removed, err := visit(page)
		if err != nil {
			return err
		}
		pages.saw(page)
		seen += len(page)
		if item, ok := lastKept(page, removed); ok {
			anchor = item
		}
	}
	return nil
}

// dueAt reads a score. One that is no date, such as inf, is shown as the nearest.
func dueAt(score string) time.Time {
	const latest = 253402300799_000 // the end of the year 9999
	ms, _ := strconv.ParseFloat(score, 64)
	if ms < job.MillisFrom {
		ms *= 1000
	}
	return time.UnixMilli(int64(math.Round(min(max(ms, 0), latest))))
}
