package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"jobd/internal/queue"
)

const (
	// A scheduled set of up to smallSet entries is read through, which costs no more than its index does.
	smallSet = 100
	// One of up to modestSet is read through before a name is said to be missing from it.
	modestSet = 10_000
	// maxMatches is how many jobs a look-up takes from the index. For more, it reads through the set.
	maxMatches = 5000
)

var (
	indexFindScript  = loadScript("index_find")
	indexFetchScript = loadScript("index_fetch")
)

// indexReply is described in index_find.lua.
type indexReply struct {
	Size    int      `msgpack:"size"`
	Indexed int      `msgpack:"indexed"`
	Doubt   bool     `msgpack:"doubt"`
	TooMany bool     `msgpack:"too_many"`
	Refs    []string `msgpack:"refs"`
	Scores  []string `msgpack:"scores"`
}

// lookUp is one search of a scheduled set for a scope's names.
//
// Other programs add and remove entries without telling the index. That shows as a difference
// in size, or as a ref whose entry is not where the index says. The look-up then reads those
// parts of the set that differ from the index, and mends the index as it goes.
type lookUp struct {
	set   container
	visit pageVisitor
	// shown has the score of each ref whose entry has been visited.
	shown map[string]string
	// dropped says that the index had names whose entries were gone.
	dropped bool
}

// walkNamed visits at least those entries of a scheduled set that have one of the scope's names.
func (c container) walkNamed(ctx context.Context, scope Scope, visit pageVisitor) error {
	var hashes []string
	for _, name := range scope.Names {
		if !scope.RefsOnly {
			hashes = append(hashes, queue.HashID(name))
		}
	}
	var index indexReply
	args := map[string]any{"shared": c.isShared(), "names": scope.Names, "id_hashes": hashes, "most": maxMatches}
	if _, err := c.Run(ctx, indexFindScript, args, &index); err != nil || index.Size == 0 {
		return err
	}
	// The index knows an entry by its digest only if it has no ref.
	unindexed := scope.Thorough && (index.Size <= modestSet || slices.ContainsFunc(scope.Names, queue.IsDigest))
	if index.Size <= smallSet || index.TooMany || unindexed {
		return c.walkSorted(ctx, visit)
	}

	l := lookUp{set: c, visit: visit, shown: map[string]string{}}
	if err := l.fetch(ctx, index.inOrder()); err != nil {
		return err
	}
	switch {
	case scope.Thorough && index.Doubt:
		return l.audit(ctx)
	case scope.Thorough || l.dropped || index.Size != index.Indexed:
		return l.compare(ctx, allScores, false)
	}
	return nil
}

// inOrder lists the refs once each, by their scores.
func (r indexReply) inOrder() []string {
	scores := map[string]float64{}
	for i, ref := range r.Refs {
		scores[ref], _ = strconv.ParseFloat(r.Scores[i], 64) // Redis wrote it.
	}
	return slices.SortedFunc(maps.Keys(scores), func(a, b string) int {
		return cmp.Or(cmp.Compare(scores[a], scores[b]), cmp.Compare(a, b))
	})
}

// fetch visits the entries of these refs.
func (l *lookUp) fetch(ctx context.Context, refs []string) error {
	unfound := map[string]map[string]string{} // by score, and then as the index has them
	for len(refs) > 0 {
		var r struct {
			Scores []string `msgpack:"scores"`
		}
		args := map[string]any{"shared": l.set.isShared(), "refs": refs[:min(len(refs), queue.MaxBatch)]}
		entries, err := l.set.Run(ctx, indexFetchScript, args, &r)
		if err != nil {
			return err
		}
		var page []Item
		for i, score := range r.Scores {
			switch {
			case len(entries[i]) > 0:
				page, l.shown[refs[i]] = append(page, l.set.item(entries[i], 0, score)), score
			case score != "":
				if unfound[score] == nil {
					unfound[score] = map[string]string{}
				}
				unfound[score][refs[i]] = score
			}
		}
		if refs = refs[len(r.Scores):]; len(page) > 0 {
			if _, err := l.visit(page); err != nil {
				return err
			}
		}
	}
	// These are gone, or are in a form that only jobd can read.
	for score, expected := range unfound {
		if err := l.read(ctx, l.set.within(scores{score, score}), expected, false); err != nil {
			return err
		}
	}
	return nil
}
