package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// firstRows come first in the full table. The others follow in the order of their names.
var firstRows = []string{
	rowSeconds, rowJobs, rowFaults, rowLost, rowStranded, rowUnexplained, rowPayload, rowRef, rowExceeded, rowOrder, rowStrictOrder, rowLeaked,
	rowEarly, rowRecords, rowDoubled, rowRanButRefused, rowLastPush, rowOlderPayload, rowNameOverlap, rowWrongEnd,
	rowUnfinished, rowResumedTwice, rowResumedEarly, rowWrongResume, rowUnasked, rowOlderState, rowTreeEnd, rowHoldIgnored, rowLockOverlap,
	rowRepeatInstance, rowRepeatFailover, rowRepeatLink, rowRepeatStall, rowRepeatStopped, rowRepeatCall,
	rowRefFailover, rowUnconfirmed, rowUnconfirmedLost,
}

// printReports prints all the counts, the excuses' shares and a summary, each with a column for the sum of several reports.
func printReports(reports []*report) {
	all := newReport("all")
	for _, r := range reports {
		all.add(r)
	}
	if len(reports) > 1 {
		reports = append(slices.Clip(reports), all)
	}
	count := func(r *report, row string) string { return fmt.Sprint(r.counts[row]) }
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(all.counts)), func(row string) bool { return slices.Contains(firstRows, row) })
	printTable("Counts", reports, slices.Concat(firstRows, others), count)

	printTable("What the excuses would cover", reports, slices.Sorted(maps.Keys(all.exposure)), func(r *report, row string) string {
		if whole, _, isPart := strings.Cut(row, coveredBy); isPart {
			return fmt.Sprintf("%.2f%%", 100*float64(r.exposure[row])/float64(max(1, r.exposure[whole])))
		}
		return fmt.Sprint(r.exposure[row])
	})

	const rowOtherBroken, rowExcused = "**Other broken promises**", "Repeated with an excuse"
	summary := []string{rowPlays, rowSeconds, rowJobs, rowFaults, rowLost, rowStranded, rowUnexplained, rowOtherBroken, rowExcused}
	printTable("Summary", reports, summary, func(r *report, row string) string {
		sum := r.counts[row]
		for name, n := range r.counts {
			if row == rowOtherBroken && strings.HasPrefix(name, "**") && !slices.Contains(summary, name) || row == rowExcused && strings.HasPrefix(name, "Repeated: ") {
				sum += n
			}
		}
		return fmt.Sprint(sum)
	})
	fmt.Println()
}

func printTable(title string, reports []*report, rows []string, cell func(r *report, row string) string) {
	fmt.Printf("\n| %s |", title)
	for _, r := range reports {
		fmt.Printf(" %s |", r.name)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(reports)))
	for _, row := range rows {
		fmt.Printf("| %s |", row)
		for _, r := range reports {
			fmt.Printf(" %s |", cell(r, row))
		}
		fmt.Println()
	}
}
