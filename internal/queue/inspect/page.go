package inspect

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

var pageScript = loadScript("page")

// pageArgs is described in page.lua.
type pageArgs struct {
	Name        string   `msgpack:"name"`
	Sorted      bool     `msgpack:"sorted"`
	Size        int      `msgpack:"size"`
	Position    int      `msgpack:"position"`
	FromLeft    bool     `msgpack:"from_left,omitempty"`
	Anchor      string   `msgpack:"anchor,omitempty"`
	AnchorScore string   `msgpack:"anchor_score,omitempty"`
	AnchorRank  int      `msgpack:"anchor_rank"`
	Min         string   `msgpack:"min,omitempty"`
	Max         string   `msgpack:"max,omitempty"`
	Needles     []string `msgpack:"needles,omitempty"`
}

// pageReply is a page's items, and where in their container they are.
type pageReply struct {
	Position int         `msgpack:"position"`
	Index    int         `msgpack:"index"`
	End      int         `msgpack:"finish"`
	Scores   []string    `msgpack:"scores"`
	Dates    queue.Dates `msgpack:"dates"`

	items []Item
}

// taken is how many jobs had ever been taken from the queue when the page was read.
func (p *pageReply) taken() int { return p.Position - p.Index }

// upTo is the page's first items, at most so many.
func (p *pageReply) upTo(limit int) []Item { return p.items[:max(0, min(len(p.items), limit))] }

func (c container) readPage(ctx context.Context, a pageArgs) (pageReply, error) {
	var p pageReply
	a.Name, a.Sorted, a.Min, a.Max, a.Needles = c.name, c.sorted, c.scores.Min, c.scores.Max, c.needles
	entries, err := c.Run(ctx, pageScript, a, &p)
	if err != nil {
		return p, err
	}
	p.items = make([]Item, len(entries))
	for i, entry := range entries {
		var score string
		if c.sorted {
			score = p.Scores[i]
		}
		index := p.Index + i
		if a.FromLeft {
			index = p.Index + len(entries) - 1 - i
		}
		p.items[i] = c.item(entry, index, score)
		p.items[i].arrived = p.Dates.Of(i)
	}
	return p, nil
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

// pager sizes the reads of a container whose entries may be of any size. page.lua bounds
// its reply in any case; this spares Redis from reading far past that bound.
type pager struct{ size, most int }

// pager reads longer pages for a search by name, since Redis sends few of their entries.
func (c container) pager() pager {
	if c.needles != nil {
		return pager{most: queue.MaxBatch}
	}
	return pager{most: queue.MaxBatch / 2}
}

func (p *pager) next() int { return cmp.Or(p.size, 16) }

func (p *pager) saw(items []Item) {
	largest := 1
	for i := range items {
		largest = max(largest, len(items[i].Entry))
	}
	p.size = max(1, min(2*p.next(), queue.MaxBatchBytes/largest, p.most))
}
