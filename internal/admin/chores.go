package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"jobd/internal/actor"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// DoChores carries out the searches that a queue's families need: it cancels the members of those
// whose parent is gone, retries those of a retried parent, and revives a dead parent whose members
// have all succeeded. It goes on with the chores that this makes for the members' own families.
// Any number of instances may do so at once.
func DoChores(ctx context.Context, q *queue.Queue) (err error) {
	ctx = actor.With(ctx, "") // Some of the chores may follow from what others have done.
	for queues := []string{q.Name()}; len(queues) > 0 && ctx.Err() == nil; queues = queues[1:] {
		c := chores{q: queue.New(q.Store(), queues[0]), found: map[string]bool{}}
		families, failure := c.q.TakeChores(ctx)
		if len(families) > 0 {
			failure = c.do(ctx, families)
			failure = errors.Join(failure, c.q.FinishChores(context.WithoutCancel(ctx), families, c.found, failure != nil))
		}
		if err = errors.Join(err, failure); failure == nil && len(families) > 0 {
			queues = append(append(queues, queues[0]), queuesOf(families)...)
		}
	}
	return err
}

// followDescendants follows the removal of n jobs, so that their descendants are gone too when
// it returns. What it cannot do is left to the instances, and is no fault of the removal.
func followDescendants(ctx context.Context, q *queue.Queue, n int, err error) error {
	if n > 0 && err == nil {
		_ = DoChores(ctx, q)
	}
	return err
}

// chores is one round of them, for some families of one queue.
type chores struct {
	q *queue.Queue
	// found has the families of which a member has been met, or whose parent has been revived.
	found map[string]bool
}

func (c chores) do(ctx context.Context, families []queue.Family) error {
	in := func(phases ...queue.Phase) []queue.Family {
		return slices.DeleteFunc(slices.Clone(families), func(f queue.Family) bool { return !slices.Contains(phases, f.Phase) })
	}
	return errors.Join(c.cancel(ctx, in(queue.Cancelling)), c.retry(ctx, in(queue.Retrying)),
		c.recheck(ctx, in(queue.Waiting)), c.revive(ctx, in(queue.Failed, queue.Ended)))
}

func queuesOf(families []queue.Family) []string {
	names := map[string]bool{}
	for _, f := range families {
		maps.Copy(names, setOf(f.Queues))
	}
	return slices.Sorted(maps.Keys(names))
}

// ofFamilies selects the jobs for which familyOf gives one of these families.
func ofFamilies(families []queue.Family, familyOf func(Job) string) Filter {
	var f Filter
	for _, family := range families {
		f.mentions = append(f.mentions, family.ID)
	}
	ids := setOf(f.mentions)
	f.spare = func(j Job) bool { return !ids[familyOf(j)] }
	return f
}

func memberOf(j Job) string {
	if j.Job.Parent == nil {
		return ""
	}
	return j.Job.Parent.Family
}

func parentOf(j Job) string {
	if j.Job.Wait == nil {
		return ""
	}
	return j.Job.Wait.Family
}

// eachQueue calls visit for each queue that the families have members in.
func eachQueue(parents *queue.Queue, families []queue.Family, visit func(*queue.Queue) error) (err error) {
	for _, name := range queuesOf(families) {
		if failure := visit(queue.New(parents.Store(), name)); failure != nil {
			err = errors.Join(err, fmt.Errorf("queue %s: %w", name, failure))
		}
	}
	return err
}

// cancel makes one pass. A family stays until each member has reported its end, so one that slips past is met by the next.
func (c chores) cancel(ctx context.Context, families []queue.Family) error {
	members := ofFamilies(families, memberOf)
	failed := slices.DeleteFunc(slices.Clone(families), func(f queue.Family) bool { return f.Failed == 0 })
	// A dead member stays dead, but its own descendants are cancelled, and must not revive it.
	err := eachQueue(c.q, failed, func(q *queue.Queue) error {
		var theirs []string
		_, err := listOnce(ctx, q, Dead, ofFamilies(failed, memberOf), func(j Job) error {
			if family := parentOf(j); family != "" {
				theirs = append(theirs, family)
			}
			return nil
		})
		return errors.Join(err, q.CloseFailed(ctx, theirs))
	})
	return errors.Join(err, eachQueue(c.q, families, func(q *queue.Queue) error {
		_, err := cancelOnce(ctx, q, Unfinished, members, func(j Job) { c.found[memberOf(j)] = true })
		return errors.Join(err, q.Outbox().Relay(ctx))
	}))
}

// retry revives the dead members, which keeps what they had achieved. A member that is neither
// dead nor on its way already was cancelled, dropped or deleted, and is launched anew.
func (c chores) retry(ctx context.Context, families []queue.Family) error {
	families, err := keepFamilies(ctx, c.q, families, c.q.ReopenFailed)
	u := underway{q: c.q, names: map[string][]string{}}
	note := func(j Job) { u.add(ctx, j) }
	err = errors.Join(err, eachQueue(c.q, families, func(q *queue.Queue) error { return reviveAll(ctx, q, ofFamilies(families, memberOf), note) }))
	if families, err = u.incomplete(ctx, families, err); err != nil || len(families) == 0 {
		return err
	}

	// A member that moves can slip past one pass. One that has ended meanwhile has left a message.
	for range 2 {
		err = errors.Join(err, c.q.Outbox().Relay(ctx), eachQueue(c.q, families, func(q *queue.Queue) error {
			_, err := listOnce(ctx, q, Unfinished, ofFamilies(families, memberOf), func(j Job) error {
				note(j)
				return nil
			})
			return errors.Join(err, q.Outbox().Relay(ctx))
		}))
	}
	if families, err = u.incomplete(ctx, families, err); err != nil {
		return err
	}
	_, err = keepFamilies(ctx, c.q, families, func(ctx context.Context, id string) (bool, error) { return false, c.q.Relaunch(ctx, id) })
	return errors.Join(err, c.q.Outbox().Relay(ctx))
}

// keepFamilies takes a step for each family, side by side, and returns those for which it reports true. One's failure stops no other.
func keepFamilies(ctx context.Context, q *queue.Queue, families []queue.Family, step func(context.Context, string) (bool, error)) (kept []queue.Family, _ error) {
	keep, failures := make([]bool, len(families)), make([]error, len(families))
	err := q.Store().Each(ctx, len(families), store.Large, func(ctx context.Context, i int) error {
		keep[i], failures[i] = step(ctx, families[i].ID)
		return nil
	})
	for i, f := range families {
		if keep[i] {
			kept = append(kept, f)
		}
	}
	return kept, errors.Join(append(failures, err)...)
}

// recheck revives the members that have been dead since their parent's retry, though their family waits for them.
func (c chores) recheck(ctx context.Context, families []queue.Family) error {
	retried, members := c.q.Now().Add(-queue.RecheckAfter), ofFamilies(families, memberOf)
	return eachQueue(c.q, families, func(q *queue.Queue) error {
		dead := map[string][]string{} // names by family
		_, err := listOnce(ctx, q, Dead, members, func(j Job) error {
			if j.Job.DeadLetteredAt.Before(retried) {
				dead[memberOf(j)] = append(dead[memberOf(j)], j.Job.Member())
			}
			return nil
		})
		if err != nil || len(dead) == 0 {
			return err
		}
		// The end of one that has failed again may still be on its way.
		if err := q.Outbox().Relay(ctx); err != nil {
			return err
		}
		open, count := map[string]map[string]bool{}, 0
		for family, names := range dead {
			if open[family], err = c.q.OpenMembers(ctx, family, names); err != nil && !errors.Is(err, queue.ErrNoFamily) {
				return err
			}
			count += len(open[family])
		}
		if count == 0 {
			return nil
		}
		undone := members
		undone.spare = func(j Job) bool { return members.spare(j) || !open[memberOf(j)][j.Job.Member()] }
		return reviveAll(ctx, q, undone, nil)
	})
}

// revive leaves out a parent whose members have failed again since its retry, and one that has died of anything else.
// A family that has ended can still have a dead parent: a failover may lose the revival and the claim, but keep the family's end.
func (c chores) revive(ctx context.Context, families []queue.Family) error {
	if families = slices.DeleteFunc(families, func(f queue.Family) bool { return f.Open+f.Failed > 0 }); len(families) == 0 {
		return nil
	}
	parents := ofFamilies(families, parentOf)
	deadOfMembers := parents
	deadOfMembers.spare = func(j Job) bool { return parents.spare(j) || !queue.DiedOfChildren(j.Job) }
	return reviveAll(ctx, c.q, deadOfMembers, func(j Job) { c.found[parentOf(j)] = true })
}

// reviveAll retries the jobs that a filter selects and that are dead now. A pass can skip some while
// others are being taken from the list, so it goes on until one has had the list to itself.
func reviveAll(ctx context.Context, q *queue.Queue, f Filter, done func(Job)) error {
	const mostPasses = 10
	began, spare := q.Now(), f.spare
	f.spare = func(j Job) bool { return spare(j) || datedSince(q, j.Job.DeadLetteredAt, began) }
	for range mostPasses {
		before, err := inspect.Count(ctx, q)
		if err != nil {
			return err
		}
		n, err := actOnce(ctx, q, Dead, f, inspect.Retry(0), done)
		after, failure := inspect.Count(ctx, q)
		if err = errors.Join(err, failure); err != nil || after.Dead == before.Dead-n || n == 0 && after.Dead >= before.Dead {
			return announce(ctx, q, err)
		}
	}
	return announce(ctx, q, errors.New("the dead list keeps changing"))
}

// underway tells families which of their members have been met, a batch at a time.
type underway struct {
	q     *queue.Queue
	names map[string][]string // by family
	err   error
}

func (u *underway) add(ctx context.Context, j Job) {
	family := memberOf(j)
	if u.names[family] = append(u.names[family], j.Job.Member()); len(u.names[family]) == queue.MaxBatch {
		_, err := u.q.Underway(ctx, family, u.names[family])
		delete(u.names, family)
		u.err = errors.Join(u.err, err)
	}
}

// incomplete follows a search with this error, and returns the families that still have members to run again.
func (u *underway) incomplete(ctx context.Context, families []queue.Family, err error) ([]queue.Family, error) {
	families, failure := keepFamilies(ctx, u.q, families, func(ctx context.Context, id string) (bool, error) {
		left, err := u.q.Underway(ctx, id, u.names[id])
		return left > 0, err
	})
	clear(u.names)
	return families, errors.Join(err, u.err, failure)
}
