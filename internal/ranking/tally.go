package ranking

import "slices"

// The measures by which names are ranked.
const (
	byJobs = iota
	byTime // in microseconds
	measures
)

// tallyLimit is how many names a tally holds before it forgets the lesser ones.
const tallyLimit = 8 * MaxKeys

// tally sums names' use in bounded memory. It is Space-Saving in the form that can be
// merged: by each measure, a name's true total is between its seen and floor+surplus,
// and a name that is absent has at most floor. With room for n names, floor stays
// under 1/n of the total, through any number of merges.
type tally struct {
	room   int // on the leaderboard in Redis
	index  map[label]int
	counts []count
	floor  [measures]int64
}

type count struct {
	name          label
	seen, surplus [measures]int64
}

func newTally(room int) tally { return tally{room: room, index: map[label]int{}} }

func (t *tally) add(name string, micros int64) {
	if name == "" {
		return
	}
	l := labelOf(name)
	i, known := t.index[l]
	if !known {
		if len(t.counts) == tallyLimit {
			t.shrink()
		}
		i = len(t.counts)
		t.index[l], t.counts = i, append(t.counts, count{name: l})
	}
	c := &t.counts[i]
	c.seen[byJobs]++
	c.surplus[byJobs]++
	c.seen[byTime] += micros
	c.surplus[byTime] += micros
}

// leaders marks the counts that fit the room, and raises the floor to cover the rest.
func (t *tally) leaders(measure int) []bool {
	var cut int64
	ties := t.room
	if len(t.counts) > t.room {
		sorted := make([]int64, len(t.counts))
		for i := range t.counts {
			sorted[i] = t.counts[i].surplus[measure]
		}
		slices.Sort(sorted)
		cut = sorted[len(sorted)-t.room-1]
		above, _ := slices.BinarySearch(sorted, cut+1)
		ties -= len(sorted) - above
	}
	t.floor[measure] += cut
	leads := make([]bool, len(t.counts))
	for i := range t.counts {
		surplus := &t.counts[i].surplus[measure]
		leads[i] = *surplus > cut
		if *surplus == cut && ties > 0 {
			leads[i] = true
			ties--
		}
		*surplus = max(0, *surplus-cut)
	}
	return leads
}

func (t *tally) shrink() {
	busy, slow := t.leaders(byJobs), t.leaders(byTime)
	clear(t.index)
	kept := t.counts[:0]
	for i, c := range t.counts {
		if busy[i] || slow[i] {
			t.index[c.name], kept = len(kept), append(kept, c)
		}
	}
	t.counts = kept
}

// boardArgs is one leaderboard. Names, Seen and Surplus have an element for each leader.
type boardArgs struct {
	Name      string   `msgpack:"name"`
	Room      int      `msgpack:"room"`
	Forgotten int64    `msgpack:"forgotten"`
	Names     []string `msgpack:"names,omitempty"`
	Seen      []int64  `msgpack:"seen,omitempty"`
	Surplus   []int64  `msgpack:"surplus,omitempty"`
}

func (t *tally) args(name string, measure int) boardArgs {
	leads := t.leaders(measure)
	a := boardArgs{Name: name, Room: t.room, Forgotten: t.floor[measure]}
	for i, c := range t.counts {
		if leads[i] {
			a.Names, a.Seen, a.Surplus = append(a.Names, c.name.String()), append(a.Seen, c.seen[measure]), append(a.Surplus, c.surplus[measure])
		}
	}
	return a
}

func (t *tally) reset() {
	clear(t.index)
	t.counts, t.floor = t.counts[:0], [measures]int64{}
}
