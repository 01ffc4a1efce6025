package queue

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"jobd/internal/job"
)

// pager sizes the reads of a shelf whose entries may be of any size: pages start
// at one entry and grow while entries stay small.
type pager struct{ size int }

func (p *pager) next() int { return max(1, p.size) }

func (p *pager) saw(items []Item) {
	largest := 1
	for i := range items {
		largest = max(largest, len(items[i].Entry))
	}
	p.size = min(2*p.next(), MaxBatchBytes/largest, 500)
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
	var pages pager
	for position, end := 0, math.MaxInt; position < end; {
		r, err := s.call(ctx, pageScript, s.name, false, min(pages.next(), end-position), position)
		if err != nil {
			return err
		}
		position, end = r.int(0), min(end, r.int(2))
		page := s.listPage(r, state, end-position)
		if len(page) == 0 {
			return nil
		}
		if _, err := visit(page); err != nil { // removals count as taken, so positions stay
			return err
		}
		pages.saw(page)
		position += len(page)
	}
	return nil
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
		r, err := s.call(ctx, pageScript, s.name, true, pages.next(), anchor.Entry, anchor.score)
		if err != nil || len(r.list(1)) == 0 {
			return err
		}
		if seen == 0 {
			limit = 2 * r.int(0)
		}
		pairs := r.list(1)
		page := make([]Item, len(pairs)/2)
		for i := range page {
			score := pairs.text(2*i + 1)
			page[i] = Item{Entry: pairs.bytes(2 * i), State: state, Due: dueAt(score), score: score}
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
