package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// minTokenLength is the fewest characters that a token may have.
const minTokenLength = 16

// CheckToken refuses a token that is short, or that a header cannot carry. Its error never quotes it.
func CheckToken(token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("has a space or a character that is not ASCII")
	}
	if len(token) < minTokenLength {
		return fmt.Errorf("is shorter than %d characters", minTokenLength)
	}
	return nil
}

// StoredToken is the token that Redis keeps, or "" if there is none.
func StoredToken(ctx context.Context, db Store) (string, error) {
	return readRandom(ctx, db, tokenKey(db))
}
