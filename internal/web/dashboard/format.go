package dashboard

import (
	"fmt"
	"html/template"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"jobd/internal/admin"
	"jobd/internal/job"
	"jobd/internal/plaintext"
)

var funcs = template.FuncMap{
	"link": link, "count": count, "span": span, "when": when, "clip": clip, "sentence": sentence, "gist": gist,
	"num":          func(n int) string { return humanize.Comma(int64(n)) },
	"num64":        humanize.Comma,
	"whole":        func(n float64) string { return humanize.Comma(int64(n)) },
	"size":         func(n int) string { return humanize.IBytes(uint64(n)) },
	"stamp":        func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"clock":        func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
	"meter":        newMeter,
	"holdLabel":    holdLabel,
	"nonce":        job.NewRef,
	"tabNames":     tabNames,
	"searchFields": func() []string { return searchFields },
	"split":        strings.Split,
	"odd":          func(n int) bool { return n%2 == 1 },
	"list":         func(items ...string) []string { return items },
}

// meter is a progress bar, if the share is known, and some words beside it.
type meter struct {
	admin.Progress
	Text string
}

func newMeter(p admin.Progress, words string) meter { return meter{p, clip(1024, words)} }

func count(n int, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ry"); ok && n != 1 {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// span writes seconds in at most two units.
func span(seconds float64) string {
	switch s := int64(seconds); {
	case seconds < 0.01:
		return humanize.FtoaWithDigits(seconds*1000, 1) + "ms"
	case s < 1:
		return fmt.Sprintf("%.0fms", seconds*1000)
	case s < 10:
		return humanize.FtoaWithDigits(seconds, 1) + "s"
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return strings.TrimSuffix(fmt.Sprintf("%dm %ds", s/60, s%60), " 0s")
	case s < 86400:
		return strings.TrimSuffix(fmt.Sprintf("%dh %dm", s/3600, s/60%60), " 0m")
	default:
		return strings.TrimSuffix(fmt.Sprintf("%dd %dh", s/86400, s/3600%24), " 0h")
	}
}

// when writes a time as seen from now.
func when(now, t time.Time) string {
	switch ahead := float64(t.Unix() - now.Unix()); {
	case t.IsZero():
		return "–"
	case math.Abs(ahead) < 2:
		return "now"
	case ahead > 0:
		return "in " + span(ahead)
	default:
		return span(-ahead) + " ago"
	}
}

// clip keeps the first n bytes of a text, and whole characters. It spells out control characters, which could hide or reorder text.
func clip(n int, text string) string {
	return plaintext.Escape(strings.ReplaceAll(plaintext.ClipBytes(text, n), "\r\n", "\n"), "\n\t")
}

// gist fits an error on a line or two. The cause is at the start of some and at the end of a traceback, so both stay.
func gist(text string) string {
	const half = 90
	if text = strings.TrimSpace(text); len(text) <= 2*half {
		return clip(2*half, text)
	}
	return clip(half, text) + " " + clip(half, strings.ToValidUTF8(text[len(text)-half:], ""))
}

func sentence(text string) string {
	if text != "" && !strings.HasPrefix(text, "jobd") && !strings.HasPrefix(text, "max_") && text[0] >= 'a' && text[0] <= 'z' {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}
