package inspect

import (
	"bytes"
	"context"
	"slices"

	"jobd/internal/queue"
	"jobd/internal/store/script"
)

// maxExtensions is how often a walk follows the queue's last entry.
const maxExtensions = 8

// A pageVisitor gets a container's entries in order. It returns the places in the page
// of those that it has removed, in order.
type pageVisitor func(page []Item) (removed []int, err error)

// walk reads a container in the order in which its jobs would leave it. It ends even if jobs keep coming.
func (c container) walk(ctx context.Context, visit pageVisitor) error {
	if c.sorted {
		return c.walkSorted(ctx, visit)
	}
	if c.name != "" {
		return c.walkCompanion(ctx, visit)
	}
	return c.walkQueue(ctx, visit)
}

// walkQueue reads the queue's own list, up to the entry that was its last at the start.
func (c container) walkQueue(ctx context.Context, visit pageVisitor) error {
	back, err := c.readPage(ctx, pageArgs{Size: 1, Position: -1})
	if err != nil || len(back.items) == 0 {
		return err
	}
	last, end := back.items[0].Entry, back.End
	// Each job that is put back at the front moves the last entry one position on. Equal
	// entries that arrive later look the same, so it is followed only as far as it can
	// have moved: by the jobs that were out at the start, and those claimed since.
	position, reach, taken := 0, end+queue.MaxBatch, back.taken()
	unsieved := c
	unsieved.needles = nil
	for range maxExtensions {
		removed := 0
		at, err := c.readQueue(ctx, position, end, func(page []Item, _ int) error {
			gone, err := visit(page) // Removals count as taken, so positions stay.
			removed += len(gone)
			return err
		})
		if err != nil || at.position < end {
			return err
		}
		position, reach, taken = at.position, reach+max(0, at.taken-taken-removed), at.taken
		_, err = unsieved.readQueue(ctx, position, reach, func(page []Item, first int) error {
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

// progress is how far a read of the queue got, and how many jobs had ever been taken from it at its last page.
type progress struct{ position, taken int }

// readQueue calls visit with each page between two positions, and with the page's own position.
func (c container) readQueue(ctx context.Context, from, to int, visit func(page []Item, first int) error) (progress, error) {
	at := progress{position: from}
	for pages := c.pager(); at.position < to; {
		p, err := c.readPage(ctx, pageArgs{Size: min(pages.next(), to-at.position), Position: at.position})
		if err != nil {
			return at, err
		}
		at = progress{p.Position, p.taken()}
		page := p.upTo(to - at.position)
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

// walkCompanion reads a list that keeps no count of what has left it, so each page
// starts after the last entry that stayed.
func (c container) walkCompanion(ctx context.Context, visit pageVisitor) error {
	pages := c.pager()
	var anchor []byte
	for index, left, calls := 0, 1, 0; left > 0; calls++ {
		p, err := c.readPage(ctx, pageArgs{Size: pages.next(), Position: index, Anchor: script.Text(anchor)})
		if err != nil {
			return err
		}
		if calls == 0 {
			left = p.End
			if c.instance != "" { // The walk may have to start over.
				left = 4*left + queue.MaxBatch
			} else if c.isLane() { // Jobs may be put back at the front.
				left += queue.MaxBatch
			}
		}
		page := p.upTo(left)
		if len(page) == 0 {
			return nil
		}
		removed, err := visit(page)
		if err != nil || p.Index+len(page) == p.End {
			return err
		}
		pages.saw(page)
		index, left = p.Index+len(page)-len(removed), left-len(page)
		if item, ok := lastKept(page, removed); ok {
			anchor = item.Entry
		}
	}
	return nil
}

func (c container) walkSorted(ctx context.Context, visit pageVisitor) error {
	pages := c.pager()
	var anchor Item
	for seen, limit := 0, 1; seen < limit; {
		p, err := c.readPage(ctx, pageArgs{Size: pages.next(), Anchor: script.Text(anchor.Entry), AnchorScore: anchor.score, AnchorRank: anchor.index})
		if err != nil || len(p.items) == 0 {
			return err
		}
		if seen == 0 {
			limit = 2*p.End + queue.MaxBatch // Retries may be added ahead of the last entry.
		}
		removed, err := visit(p.items)
		if err != nil || c.scores.Max != "" && p.Index+len(p.items) == p.End {
			return err
		}
		pages.saw(p.items)
		seen += len(p.items)
		if item, ok := lastKept(p.items, removed); ok {
			anchor = item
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
