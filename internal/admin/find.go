package admin

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// Find is Show for several queues. It returns the stories that are not empty. Unless no queue has
// a job or a record, it leaves out those that have only events.
func Find(ctx context.Context, db *store.Store, queues []string, id string, progress func()) ([]Story, error) {
	return find(ctx, db, queues, id, progress, true)
}

// Locate is Find for a caller who needs only each story's queue or its Log.
func Locate(ctx context.Context, db *store.Store, queues []string, id string, progress func()) ([]Story, error) {
	return find(ctx, db, queues, id, progress, false)
}

func find(ctx context.Context, db *store.Store, queues []string, id string, progress func(), whole bool) ([]Story, error) {
	var mu sync.Mutex
	var damage error // A queue with a key of the wrong type must not hide another's job.
	step := func() {
		mu.Lock()
		defer mu.Unlock()
		if progress != nil {
			progress()
		}
	}
	stories := make([]Story, len(queues))
	for i, name := range queues {
		stories[i].Queue = name
	}
	each := func(do func(context.Context, *Story, *queue.Queue) error) error {
		return db.Each(ctx, len(stories), store.Large, func(ctx context.Context, i int) error {
			err := during(do(ctx, &stories[i], queue.New(db, stories[i].Queue)), "search queue "+stories[i].Queue)
			if !store.WrongType(err) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			stories[i], damage = Story{Queue: stories[i].Queue}, err
			return nil
		})
	}
	var found []Story
	err := insist(func(repeated bool) (bool, error) {
		f := Filter{Progress: step, Transit: new(inspect.Transit), repeated: repeated}
		err := each(func(ctx context.Context, s *Story, q *queue.Queue) error {
			_, err := s.locate(ctx, q, id, f)
			return err
		})
		if found = slices.DeleteFunc(slices.Clone(stories), Story.Empty); len(found) > 0 {
			stories = found
		}
		return len(found) > 0, err
	})
	if err == nil && (whole || len(found) == 0) {
		err = each(func(ctx context.Context, s *Story, q *queue.Queue) error { return s.complete(ctx, db, q, id) })
	}
	if stories = slices.DeleteFunc(stories, Story.Empty); len(stories) == 0 {
		err = cmp.Or(err, damage)
	}
	return stories, err
}
