package chaos

import (
	"fmt"
	"strings"
)

const (
	rowPlays           = "Runs of the test"
	rowSeconds         = "Seconds"
	rowJobs            = "Jobs that Redis confirmed"
	rowFaults          = "Faults"
	rowLost            = "**Lost**"
	rowStranded        = "**Stranded**"
	rowUnexplained     = "**Repeated with no excuse**"
	rowPayload         = "**Payload changed**"
	rowRef             = "**Ref changed with no excuse**"
	rowExceeded        = "**Limit or lock exceeded**"
	rowOrder           = "**Out of order within a key**"
	rowStrictOrder     = "**Out of order within an ordered key**"
	rowLeaked          = "**Leaked**"
	rowRepeatInstance  = "Repeated: in flight on a lost instance"
	rowRepeatFailover  = "Repeated: at a failover"
	rowRefFailover     = "Ref changed: first claim lost in a failover"
	rowUnconfirmed     = "Pushes acknowledged, but not confirmed by `WAIT`"
	rowUnconfirmedLost = "Of those, lost"
	faultRow           = "Fault: "

	coveredBy                        = ": "
	byInstance, byFailover, byFreeze = "lost instance", "failover", "frozen instance"
)

// report is what one topology's run came to. A workload may add rows of its own.
type report struct {
	name   string
	counts map[string]int
	// exposure has the size of each whole, and how much of it each excuse would cover.
	exposure map[string]int
	// examples has the first few of each kind of broken promise.
	examples []string
	timeline string
}

func newReport(name string) *report {
	return &report{name: name, counts: map[string]int{}, exposure: map[string]int{}}
}

func (r *report) broken(row string, n int, format string, args ...any) {
	if r.counts[row] < 5 {
		r.examples = append(r.examples, strings.Trim(row, "*")+": "+fmt.Sprintf(format, args...))
	}
	r.counts[row] += n
}

// expose counts one of a whole, such as a run of a plain job, and the excuses that would cover it.
func (r *report) expose(whole string, excuses ...string) {
	r.exposure[whole]++
	if len(excuses) > 0 {
		r.exposure[whole+coveredBy+"all excuses"]++
	}
	for _, excuse := range excuses {
		r.exposure[whole+coveredBy+excuse]++
	}
}

// when is a list with the excuse if it applies.
func when(applies bool, excuse string) []string {
	if applies {
		return []string{excuse}
	}
	return nil
}

func (r *report) add(other *report) {
	for row, n := range other.counts {
		r.counts[row] += n
	}
	for row, n := range other.exposure {
		r.exposure[row] += n
	}
}
