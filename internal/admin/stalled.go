package admin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

// SearchFamilies looks for the parent of each family, and for an unfinished member of each that has any.
func SearchFamilies(ctx context.Context, q *queue.Queue, families []queue.Family) ([]queue.Sighting, error) {
	// Most parents are suspended, where they are found by their refs.
	parents, byRef := unseen(families), Filter{refsOnly: true}
	for _, f := range families {
		byRef.IDs = append(byRef.IDs, f.Parent)
	}
	_, err := listOnce(ctx, q, []inspect.State{inspect.StateSuspended}, byRef, func(j Job) error {
		delete(parents, parentOf(j))
		return nil
	})
	// A run that is still spawning children has its family under its ticket.
	err = errors.Join(err, parents.search(ctx, q, inspect.States, parentOf, ticketOf))

	expecting := slices.DeleteFunc(slices.Clone(families), func(f queue.Family) bool {
		return f.Phase != queue.Waiting || f.Open == 0 || f.Unlaunched > 0
	})
	members := unseen(expecting)
	err = errors.Join(err, q.Outbox().Relay(ctx), eachQueue(q, expecting, func(other *queue.Queue) error {
		return errors.Join(members.search(ctx, other, Unfinished, memberOf), other.Outbox().Relay(ctx))
	}))

	sightings := make([]queue.Sighting, len(families))
	for i, f := range families {
		sightings[i] = queue.Sighting{ID: f.ID, Open: f.Open, Parent: !parents[f.ID], Members: !members[f.ID]}
	}
	return sightings, err
}

// unseenFamilies has the ids of those that a search has yet to meet.
type unseenFamilies map[string]bool

func unseen(families []queue.Family) unseenFamilies {
	ids := unseenFamilies{}
	for _, f := range families {
		ids[f.ID] = true
	}
	return ids
}

// search goes through some states until it has met each family. The functions give the families that a job stands for.
func (u unseenFamilies) search(ctx context.Context, q *queue.Queue, states []inspect.State, familyOf ...func(Job) string) error {
	if len(u) == 0 {
		return nil
	}
	meet := func(item inspect.Item) bool {
		j := describe(item)
		for _, of := range familyOf {
			delete(u, of(j))
		}
		return len(u) > 0
	}
	// A job that keeps moving can stay ahead of a pass, but not of a snapshot.
	items, err := inspect.Snapshot(ctx, q)
	for _, item := range items {
		meet(item)
	}
	for _, state := range states {
		if err == nil && len(u) > 0 {
			err = inspect.Browse(ctx, q, inspect.Scope{State: state, Mentions: slices.Collect(maps.Keys(u))}, meet)
		}
	}
	return err
}
