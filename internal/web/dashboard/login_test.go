package dashboard

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/web/auth"
)

func TestOnlyATokenThatMayDoEverythingHereLogsIn(t *testing.T) {
	s := newSite(t)
	const secret = "a-scoped-token-for-the-tests"
	keeper := auth.NewKeeper(s.Fleet.Store, token)
	require.NoError(t, keeper.Sync(t.Context()))
	tokens := []auth.ScopedToken{{Name: "ops", Secret: secret, Can: []auth.Ability{auth.Enqueue, auth.Operate}}}
	s.Guard = auth.New(keeper, func() []auth.ScopedToken { return tokens }, zap.NewNop())

	cookie := s.send("POST", "login", "secret="+secret).Header().Get("Set-Cookie")
	s.get("", "Authorization", "", "Cookie", cookie)
	for _, narrower := range []auth.ScopedToken{
		{Name: "ops", Secret: secret, Can: auth.Abilities, Queues: []string{"q"}},
		{Name: "ops", Secret: secret, Can: []auth.Ability{auth.Enqueue, auth.Read}},
	} {
		tokens[0] = narrower
		assert.Equal(t, http.StatusSeeOther, s.send("GET", "", "", "Authorization", "", "Cookie", cookie).Code)
		assert.Equal(t, http.StatusForbidden, s.send("GET", "", "", "Authorization", "Bearer "+secret).Code)
		refused := s.send("POST", "login", "secret="+secret)
		assert.Equal(t, http.StatusForbidden, refused.Code)
		assert.Contains(t, refused.Body.String(), "enqueue and operate on all queues")
	}
}
