package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"jobd/internal/job"
	"jobd/internal/store"
	"jobd/internal/store/script"
)

var (
	futureScript = loadScript("future")
	retimeScript = loadScript("retime")
)

type retiming struct {
	Old    string   `msgpack:"old"`
	OldRef string   `msgpack:"old_ref"`
	New    Schedule `msgpack:"new"`
}

// Retime is for after Redis's clock has stepped back. Retries, delays and waits that began in what
// is now the future begin again at the present time, and blocked jobs are tried at once.
// It handles one page, and reports whether that was the last. Any number of instances may
// do this at once. Entries of scheduled:jobs have their producers' times, and stay as they are.
func (t *ScheduledSet) Retime(ctx context.Context) (moved int, done bool, err error) {
	if t.shared {
		return 0, true, nil
	}
	sent := time.Now()
	var page struct {
		Now    int64  `msgpack:"now_us"`
		Cursor string `msgpack:"cursor"`
	}
	entries, err := t.group.Run(ctx, futureScript, map[string]any{
		"cursor": cmp.Or(t.cursor, "0"), "after_ms": t.Now().Add(store.StepThreshold).UnixMilli(),
	}, &page)
	if err != nil {
		return 0, false, err
	}
	now := t.group.Measure(sent, time.UnixMicro(page.Now))
	var changes []retiming
	for _, entry := range entries {
		if j, _, err := job.Read(entry); err == nil && j.Retime(now, store.StepThreshold) {
			changes = append(changes, retiming{script.Text(entry), ScheduleEntry(j, entry, "").Ref, ScheduleJob(j, j.NotBefore())})
		}
	}
	var result struct {
		Changed int `msgpack:"changed"`
	}
	if len(changes) > 0 {
		if _, err := t.group.Run(ctx, retimeScript, map[string]any{"changes": changes}, &result); err != nil {
			return 0, false, err
		}
	}
	if t.cursor = page.Cursor; t.cursor != "0" {
		return result.Changed, false, nil
	}
	return result.Changed, true, errors.Join(t.unblock(ctx), t.retimeWaits(ctx))
}

// unblock promotes as many blocked jobs as there are now. One that still has to wait is blocked anew.
func (t *ScheduledSet) unblock(ctx context.Context) error {
	left, err := t.group.Client().ZCard(ctx, t.blocked).Result()
	for left > 0 && err == nil {
		var p Promotion
		if p, err = t.promote(ctx, promoteArgs{AllBlocked: true}); p.Moved == 0 {
			break
		}
		left -= int64(p.Moved)
	}
	return err
}
