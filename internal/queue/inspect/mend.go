package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"jobd/internal/queue"
)

// smallPart is how many names of the index are checked one by one, and not by further counting.
const smallPart = 200

var (
	indexCompareScript = loadScript("index_compare")
	indexMendScript    = loadScript("index_mend")
)

// scores is a range of a sorted set, as ZCOUNT takes it.
type scores struct{ Min, Max string }

var allScores = scores{"-inf", "+inf"}

// mendArgs is described in index_mend.lua.
type mendArgs struct {
	Shared  bool             `msgpack:"shared"`
	Stale   []queue.Schedule `msgpack:"stale,omitempty"`
	Missing []queue.Schedule `msgpack:"missing,omitempty"`
	Trust   bool             `msgpack:"trust,omitempty"`
}

// compare narrows a range down to the parts in which the set and its index differ in size,
// and checks those. With all, it checks every part.
func (l *lookUp) compare(ctx context.Context, within scores, all bool) error {
	var r struct {
		Parts []struct {
			Min     string `msgpack:"min"`
			Max     string `msgpack:"max"`
			Size    int    `msgpack:"size"`
			Indexed int    `msgpack:"indexed"`
		} `msgpack:"parts"`
	}
	args := map[string]any{"shared": l.set.isShared(), "min": within.Min, "max": within.Max}
	_, err := l.set.Run(ctx, indexCompareScript, args, &r)
	for _, part := range r.Parts {
		difference := max(part.Size-part.Indexed, part.Indexed-part.Size)
		// Where many entries differ, counting would not narrow them down.
		dense := (all || difference > 10) && part.Indexed <= 10*smallPart
		switch {
		case err != nil:
			return err
		case difference == 0 && (!all || part.Size == 0):
		case part.Indexed <= smallPart || dense || part.Min == part.Max:
			err = l.check(ctx, scores{part.Min, part.Max})
		default:
			err = l.compare(ctx, scores{part.Min, part.Max}, all)
		}
	}
	return err
}

// audit checks the whole index. A program that both adds and removes entries can leave every count right.
func (l *lookUp) audit(ctx context.Context) error {
	if err := l.compare(ctx, allScores, true); err != nil || l.dropped {
		return err
	}
	return l.mend(ctx, mendArgs{Trust: true})
}

// check visits the entries in a range, and makes the index agree with them.
func (l *lookUp) check(ctx context.Context, within scores) error {
	indexed := map[string]string{}
	index := container{KeyGroup: l.set.KeyGroup, name: queue.IndexTimes, sorted: true, scores: within}
	err := index.walkSorted(ctx, func(page []Item) ([]int, error) {
		for _, item := range page {
			indexed[string(item.Entry)] = item.score
		}
		return nil, ctx.Err()
	})
	if err != nil {
		return err
	}
	whole := l.set.within(within)
	whole.needles = nil
	return l.read(ctx, whole, indexed, true)
}

// read visits the entries of a part of the set that have not been shown yet. expected has
// scores by ref, as in the index, which forgets those that the part turns out not to have.
// With addOthers, it learns the entries that were not expected.
func (l *lookUp) read(ctx context.Context, part container, expected map[string]string, addOthers bool) error {
	err := part.walkSorted(ctx, func(page []Item) ([]int, error) {
		var missing []queue.Schedule
		page = slices.Clone(page) // The walk needs its own entries, to go on from.
		for i, item := range page {
			if len(item.Entry) == 0 && !addOthers {
				continue
			}
			s := item.schedule()
			if expected[s.Ref] == s.Score {
				delete(expected, s.Ref)
			} else if addOthers {
				if item.Oversized() {
					s.Entry = ""
				}
				missing = append(missing, s)
			}
			if l.shown[s.Ref] == s.Score {
				page[i].Entry = nil
			} else if !addOthers {
				l.shown[s.Ref] = s.Score
			}
		}
		if len(missing) > 0 {
			if err := l.mend(ctx, mendArgs{Missing: missing}); err != nil {
				return nil, err
			}
		}
		return l.visit(page)
	})
	var stale []queue.Schedule
	for ref, score := range expected {
		stale = append(stale, queue.Schedule{Ref: ref, Score: score})
	}
	for batch := range slices.Chunk(stale, queue.MaxBatch) {
		if err == nil {
			l.dropped, err = true, l.mend(ctx, mendArgs{Stale: batch})
		}
	}
	return err
}

// mend changes the index if Redis allows it. A look-up is right without that, so it also
// works on a full Redis, and for a user who may only read.
func (l *lookUp) mend(ctx context.Context, a mendArgs) error {
	a.Shared = l.set.isShared()
	_, err := l.set.Run(ctx, indexMendScript, a, nil)
	if _, refused := errors.AsType[redis.Error](err); refused {
		return nil
	}
	return err
}

// schedule is an item of a scheduled set as the index sees it.
func (i Item) schedule() queue.Schedule {
	return queue.ScheduleEntry(i.Describe().Job, i.Entry, i.score)
}
