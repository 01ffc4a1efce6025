package dashboard

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"jobd/internal/store"
)

func TestASearchCoversEveryQueueAndState(t *testing.T) {
	s := newSite(t)
	s.fill("q", "hello")
	s.fill("mail", "goodbye")
	s.push("queue:mail", `{"type":"report","key":"acme","meta":{"tenant":"a=b"},"jobd":{"ref":"r1"}}`)
	for query, want := range map[string]int{
		"by=id&q=j": 6, "q=r1": 1, "by=type&q=report": 1, "by=key&q=acme": 1, "by=error&q=fail": 6, "by=payload&q=bye": 3,
		"by=meta&q=tenant%3Da%3Db": 1, "by=meta&q=tenant%3Da": 0, "by=id&q=j&queue=mail": 3, "by=id&q=j&state=retries": 2, "by=id&q=j&state=scheduled": 0,
	} {
		assert.Len(t, picksOf(s.get("search?"+query)), want, query)
	}
	assert.Contains(t, s.get("search?by=key&q=absent"), "The search covered 7 jobs.")
	assert.Equal(t, http.StatusBadRequest, s.send("GET", "search?by=meta&q=tenant", "").Code)

	picks := picksOf(s.get("search?by=id&q=j"))
	assert.Regexp(t, `(?s)Delete 2 jobs\?.*leaves out 4 ticked jobs`, s.ask("delete", picks...))
	assert.Contains(t, s.post("bulk", ticks("retry", picks...)), "Retried 2 of 6 jobs.")
	assert.Equal(t, []int{0, 0}, []int{s.length("queue:q:dead"), s.length("queue:mail:dead")})
}

func TestPagesCoverMoreQueuesThanAreReadAtOnce(t *testing.T) {
	s := newSite(t)
	const queues = store.Small + 2
	for i := range queues {
		s.fill(fmt.Sprint("q", i), fmt.Sprintf("<%d>", i))
	}
	assert.Len(t, picksOf(s.get("search?by=payload&q=<77>")), 3)
	assert.Contains(t, s.get("search?by=key&q=absent"), fmt.Sprintf("The search covered %d jobs.", 3*queues))
	overview := s.get("")
	for i := range queues {
		assert.Contains(t, overview, fmt.Sprintf(">q%d<", i))
	}
}

func TestALongBacklogHoldsUpNoOtherPartOfASearch(t *testing.T) {
	s := newSite(t)
	s.fixture().LPushNumbers(2*longList + 1)
	s.push("queue:q", `{"id":"j"}`)
	s.fill("zone", "hello")

	page := s.get("search?by=id&q=j")
	assert.Len(t, picksOf(page), 3)
	assert.Regexp(t, `q, waiting</a>: read 10,\d+ of 20,002 jobs`, page)
	page = s.follow(page, `search\?[^"]*whole=true`)
	assert.Len(t, picksOf(page), 4)
	assert.NotContains(t, page, `id="unread"`)
	assert.Contains(t, s.get("search?by=payload&q=1"), "The first 100 jobs")

	assert.Len(t, picksOf(s.get("search?by=payload&q=1999")), 12, "no match is listed twice")

	s.scanTime = 0
	assert.Regexp(t, `(?s)ran out of time.*q, waiting</a>: read 16 of 20,002 jobs.*No match so far`, s.get("search?by=key&q=absent&queue=q&state=waiting"))
}

func TestASearchForAJobThatHasGoneShowsItsEvents(t *testing.T) {
	s := newSite(t)
	s.push("queue:q", `{"id":"unwanted"}`)
	s.confirm(s.ask("cancel", picksOf(s.get("queue?name=q"))...))
	assert.Regexp(t, `(?s)No job matches.*data-event="cancelled"`, s.get("search?by=id&q=unwanted"))
}
