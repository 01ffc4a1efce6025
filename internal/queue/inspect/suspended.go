package inspect

import (
	"context"
	"slices"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

var suspendedFetchScript = loadScript("suspended_fetch")

// readSuspended reads the suspended jobs, the longest suspended first. Those with a name are found without a scan.
func (r reader) readSuspended(ctx context.Context) error {
	index := container{KeyGroup: r.q.KeyGroup, name: "suspended:order", sorted: true}
	if len(r.scope.Names) == 0 || !r.scope.RefsOnly && slices.ContainsFunc(r.scope.Names, queue.IsDigest) {
		return r.walkSuspended(ctx, index, nil)
	}
	refs := slices.DeleteFunc(slices.Clone(r.scope.Names), func(name string) bool { return !job.IsRef(name) })
	if _, err := r.visitSuspended(ctx, refs); err != nil || r.scope.RefsOnly {
		return err
	}
	index.name = "suspended:ids"
	for _, name := range r.scope.Names {
		hash := queue.HashID(name)
		if err := r.walkSuspended(ctx, index.within(scores{hash, hash}), refs); err != nil {
			return err
		}
	}
	return nil
}

// walkSuspended visits the jobs whose refs a sorted set has, but for those that have been visited.
func (r reader) walkSuspended(ctx context.Context, index container, visited []string) error {
	return index.walkSorted(ctx, func(page []Item) ([]int, error) {
		refs := make([]string, len(page))
		for i, item := range page {
			if ref := string(item.Entry); !slices.Contains(visited, ref) {
				refs[i] = ref
			}
		}
		return r.visitSuspended(ctx, refs)
	})
}

// visitSuspended visits the jobs with these refs. It returns the places of those that the visitor has removed.
func (r reader) visitSuspended(ctx context.Context, refs []string) (removed []int, err error) {
	c := r.container("suspended")
	for done := 0; done < len(refs); {
		var out struct {
			Due []int64 `msgpack:"due"`
		}
		batch := refs[done:min(len(refs), done+queue.MaxBatch)]
		entries, err := r.q.Run(ctx, suspendedFetchScript, map[string]any{"refs": batch, "needles": c.needles}, &out)
		if err != nil {
			return nil, err
		}
		var page []Item
		for i, entry := range entries {
			if len(entry) == 0 {
				continue
			}
			item := c.item(entry, done+i, "")
			if item.ref = batch[i]; out.Due[i] != 0 {
				item.Due = time.UnixMilli(out.Due[i])
			}
			page = append(page, item)
		}
		gone, err := r.visit(c, page)
		if err != nil {
			return nil, err
		}
		for _, i := range gone {
			removed = append(removed, page[i].index)
		}
		done += len(entries)
	}
	return removed, nil
}
